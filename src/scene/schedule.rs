//! Which of many items are due in each frame.

/// Lists a frame's items in time that follows their number, however many are due in other frames.
pub(crate) struct Schedule {
    frames: usize,
    /// The items that are due in every frame.
    always: Vec<usize>,
    /// The others, by frame. It ends with the last frame that has any.
    by_frame: Vec<Vec<u32>>,
}

impl Schedule {
    /// Nothing is due in any of so many frames.
    pub fn new(frames: usize) -> Self {
        Self { frames, always: Vec::new(), by_frame: Vec::new() }
    }

    /// Adds an item that is due in some frames, which ascend, or with `None` in all.
    pub fn add(&mut self, item: usize, frames: Option<&[usize]>) {
        let Some(frames) = frames.filter(|frames| frames.len() < self.frames) else {
            return self.always.push(item);
        };
        for &frame in frames {
            if frame >= self.by_frame.len() {
                self.by_frame.resize_with(frame + 1, Vec::new);
            }
            self.by_frame[frame].push(u32::try_from(item).expect("no scene has so many objects or properties"));
        }
    }

    /// A frame's items, ascending.
    pub fn due(&self, frame: usize) -> Vec<usize> {
        let own = self.by_frame.get(frame).into_iter().flatten().map(|&item| item as usize);
        let mut items = Vec::from_iter(self.always.iter().copied().chain(own));
        // This sort merges two ascending runs in one pass.
        items.sort();
        items
    }
}
