//! Files as people save them, files that are refused, and damaged ones.

use super::*;

#[test]
fn text_as_people_save_it_reads_like_clean_text() {
    let folder = Folder::with("a.usda", SHOT);
    let comments = SHOT.replace("\ndef Xform \"World\"", "\n// one\n/* two \" */ # caf?\ndef\tXform \"World\"");
    let latin: Vec<u8> = comments.bytes().map(|byte| if byte == b'?' { 0xe9 } else { byte }).collect();
    for text in [format!("\u{feff}{}", SHOT.lines().collect::<Vec<_>>().join("\r\n")).into_bytes(), latin] {
        folder.write("b.usd", text);
        assert_eq!(folder.printed("b.usd"), folder.printed("a.usda"));
    }
    folder.write("b.usd", "\u{feff}#usda 1.0".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    folder.fails(1, "compress b.usd", &["b.usd", "UTF-16"]);
    folder.write("b.usd", SHOT.replace('\n', "\r"));
    folder.fails(1, "compress b.usd", &["b.usd", "carriage return"]);
}

#[test]
fn what_cannot_be_compressed_or_kept_is_refused_with_the_way_out() {
    let weights = "float[] primvars:skel:jointWeights = [1]";
    for (lines, parts) in [
        (
            format!("def SkelRoot \"r\" {{ def Mesh \"a\" {{ {TRIANGLE}\n{weights} }} }}"),
            &["skeleton", "BakeSkinning"][..],
        ),
        ("def \"a\" (references = @body.usd@) {}".into(), &["no points", "--flatten", "body.usd"]),
        (format!("{TRIANGLE}\ndouble a.spline = {{ 1: 2 }}"), &["line 6", "spline", "time samples"]),
        (format!("{TRIANGLE}\nfloat3 a = (1, 2)"), &["line 6", "expected ','"]),
        (format!("{TRIANGLE}\ndef \"a\" {{}}\ndef \"a\" {{}}"), &["/m/a", "twice"]),
        (TRIANGLE.replace("(1, 0, 0)", "(nan, 0, 0)"), &["vertex 1", "NaN"]),
        ("def \"a\" {".repeat(100_000), &["nested braces"]),
    ] {
        Folder::with_mesh(&lines).fails(1, "compress a.usda", &[&["a.usda"], parts].concat());
    }
}

/// Cuts the bytes short, or changes a few.
fn damage(bytes: &[u8], random: &mut Random) -> Vec<u8> {
    let (mut bytes, at) = (bytes.to_vec(), random.below(bytes.len()));
    match random.below(4) {
        0 => bytes.truncate(at),
        1 => bytes[at] ^= 1 << random.below(8),
        2 => bytes[at..].iter_mut().take(4).for_each(|byte| *byte = 0xff),
        _ => bytes[at] = random.below(256) as u8,
    }
    bytes
}

#[test]
fn a_damaged_file_gives_a_message() {
    let (folder, mut random) = (Folder::with("a.usda", SHOT), Random(5));
    for extension in ["usda", "usdc", "usdz"] {
        let (name, mut refused) = (format!("b.{extension}"), 0);
        write(&folder.clip("a.usda"), &folder.path(&name)).unwrap();
        let whole = folder.read(&name);
        for _ in 0..300 {
            folder.write(&name, damage(&whole, &mut random));
            match read(&folder.path(&name)) {
                Ok(clip) => _ = write(&clip, &folder.path("c.usdc")),
                Err(_) => {
                    // The real binary would also show a panic that the library only survives.
                    let output = folder.run(&format!("compress {name}"));
                    let message = String::from_utf8_lossy(&output.stderr);
                    assert!(output.status.code() == Some(1) && message.lines().count() == 1, "{message}");
                    assert!(message.contains(&name), "{message}");
                    refused += 1;
                }
            }
        }
        assert!(refused > 100, "only {refused} of the .{extension} files were refused");
    }
}

#[test]
fn damaged_native_fields_give_errors() {
    let (folder, mut random, mut refused) = (Folder::with("a.usda", SHOT), Random(9), 0);
    let clip = folder.clip("a.usda");
    for round in 0..600 {
        let mut scene = clip.scene().clone();
        let objects = scene.objects.iter_mut().map(|object| &mut object.native).filter(|native| !native.is_empty());
        let mut natives: Vec<_> = objects.chain([&mut scene.native]).collect();
        natives
            .extend(scene.properties.iter_mut().map(|it| &mut it.native).filter(|it| round % 4 == 0 && !it.is_empty()));
        let native = natives.swap_remove(random.below(natives.len()));
        *native = damage(native, &mut random);
        let name = ["b.usda", "b.usdc"][round % 2];
        refused += usize::from(write(&Clip::new(scene, clip.frames().into()), &folder.path(name)).is_err());
    }
    assert!(refused > 200, "only {refused} were refused");
}
