//! Measures every frame against the source in the background, for the page's timeline.

use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::thread;

use serde::Serialize;

use super::shot::Shot;
use crate::error::Result;
use crate::jobs::batch::STACK;
use crate::scene::Source;

#[derive(Clone, Default, Serialize)]
pub struct Measured {
    /// For each frame so far, the largest share of a tolerance that a vertex is off by; `None` if it cannot be read.
    pub shares: Vec<Option<f32>>,
    /// Why the first of those could not.
    pub failure: Option<String>,
}

/// Dropping it ends the work.
#[derive(Default)]
pub struct Scan(Arc<Mutex<Measured>>);

impl Scan {
    /// `open` gives the scan a decoder and a source of its own.
    pub fn start(open: impl FnOnce() -> Result<Shot> + Send + 'static) -> Result<Self> {
        let scan = Self::default();
        let measured = Arc::downgrade(&scan.0);
        thread::Builder::new().stack_size(STACK).spawn(move || match open() {
            Ok(shot) => measure(shot, &measured),
            Err(error) => _ = update(&measured, |measured| measured.failure = Some(error.to_string())),
        })?;
        Ok(scan)
    }

    /// The frames from an index on.
    pub fn since(&self, index: usize) -> Measured {
        let Measured { shares, failure } = &*self.0.lock().unwrap_or_else(PoisonError::into_inner);
        Measured { shares: shares.get(index..).unwrap_or_default().into(), failure: failure.clone() }
    }
}

fn measure(mut shot: Shot, measured: &Weak<Mutex<Measured>>) {
    for index in 0..shot.decoder.times().len() {
        let misses = shot.visit(index, |_, _| Ok(()));
        let is_wanted = update(measured, |Measured { shares, failure }| match misses {
            Ok(misses) => shares.push(Some(misses.worst.map_or(0.0, |worst| worst.share as f32))),
            Err(error) => {
                shares.push(None);
                failure.get_or_insert(error.to_string());
            }
        });
        if !is_wanted {
            return;
        }
    }
}

/// Returns whether anyone is still listening.
fn update(measured: &Weak<Mutex<Measured>>, change: impl FnOnce(&mut Measured)) -> bool {
    measured.upgrade().map(|measured| change(&mut measured.lock().unwrap_or_else(PoisonError::into_inner))).is_some()
}
