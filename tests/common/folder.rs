//! A temporary folder in which to run the real binary.

use std::path::PathBuf;
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// One with copies of some files of `assets/`.
    pub fn of_assets(names: &[&str]) -> Self {
        let folder = Self::new();
        for name in names {
            folder.write(name, std::fs::read(format!("{}/assets/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap());
        }
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    pub fn list(&self, name: &str) -> Vec<String> {
        let entries = std::fs::read_dir(self.path(name)).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_i3d-gpu"));
        // Mesa complains on standard error where there is no runtime folder.
        command
            .args(line.split(' '))
            .current_dir(self.path(""))
            .env("XDG_RUNTIME_DIR", self.path(""))
            .env_remove("RUST_LOG");
        command
    }

    pub fn run(&self, line: &str) -> Output {
        self.command(line).output().unwrap()
    }

    /// Runs a line after the shell has set some limits.
    pub fn limited(&self, limits: &str, line: &str) -> Output {
        let (mut shell, script) = (Command::new("sh"), format!("{limits}; exec \"$@\""));
        shell.args(["-c", &script, "sh", env!("CARGO_BIN_EXE_i3d-gpu")]).args(line.split(' '));
        shell.current_dir(self.path("")).output().unwrap()
    }

    pub fn ok(&self, line: &str) -> String {
        let output = self.run(line);
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("{line} --json"))).unwrap()
    }

    /// Asserts the exit code, the message's parts, and that the folder is as it was.
    pub fn fails(&self, code: i32, line: &str, parts: &[&str]) {
        let (before, output) = (self.list(""), self.run(line));
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(code), "{line}: {message}");
        assert!(parts.iter().all(|part| message.contains(part)), "{line}: {message}");
        assert_eq!(self.list(""), before, "{line} left something behind");
    }
}
