//! A cloud's frames, from the lives of its particles and their paths.

use super::adaptive::Adaptive;
use super::container::Chunks;
use super::features::Feature;
use super::index::Cloud;
use super::tracks::Frame;
use super::{links, path};

struct Life {
    first_frame: usize,
    /// Its particle in that frame and in each one after it.
    particles: Vec<usize>,
}

pub fn frames(chunks: &Chunks, cloud: &Cloud, channels: usize) -> Vec<Frame> {
    let groups = cloud.paths.len();
    Feature::Cloud.note();
    Feature::GroupsOfLives.note_if(groups > 1);
    let all = chunks.chunk(cloud.life, "LIFE", |fields| Adaptive::read(fields, |code| lives(code, &cloud.particles)));
    let mut frames: Vec<Frame> = cloud.particles.iter().map(|count| vec![0.0; count * channels]).collect();
    for group in 0..groups {
        let lives = &all[group * all.len() / groups..(group + 1) * all.len() / groups];
        let lengths: Vec<usize> = lives.iter().map(|life| life.particles.len()).collect();
        let guides = || {
            let chunk = cloud.guides.as_ref().expect("weights need guides")[group];
            chunks.chunk(chunk, "PATH", |fields| path::read(fields, &lengths, 3, &|| panic!("a guide has weights")))
        };
        let paths = chunks.chunk(cloud.paths[group], "PATH", |fields| path::read(fields, &lengths, channels, &guides));
        for (life, path) in lives.iter().zip(paths) {
            for (age, particle) in life.particles.iter().enumerate() {
                let frame = &mut frames[life.first_frame + age];
                frame[particle * channels..][..channels].copy_from_slice(&path.points[path.shown[age]]);
            }
        }
    }
    frames
}

fn lives(code: &mut Adaptive, particles: &[usize]) -> Vec<Life> {
    let mut lives: Vec<Life> = Vec::new();
    // The life of each particle of the frame before, until a link takes it.
    let mut before: Vec<Option<usize>> = Vec::new();
    for (frame, &count) in particles.iter().enumerate() {
        let mut now = Vec::new();
        for (particle, link) in links::read(code, count).into_iter().enumerate() {
            let life = match link {
                Some(earlier) => before[earlier].take().expect("two links are the same"),
                None => {
                    lives.push(Life { first_frame: frame, particles: Vec::new() });
                    lives.len() - 1
                }
            };
            lives[life].particles.push(particle);
            now.push(Some(life));
        }
        before = now;
    }
    lives
}
