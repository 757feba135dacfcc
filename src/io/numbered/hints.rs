//! What the words around a label say about it.

use super::label::Fixed;
use super::pattern::{Pattern, SEPARATORS};

const TIME_WORDS: [&str; 6] = ["t", "ts", "sec", "secs", "seconds", "timestamp"];
const FRAME_WORDS: [&str; 4] = ["f", "fr", "frame", "subframe"];
const VERSION_WORDS: [&str; 11] = ["v", "ver", "version", "rev", "take", "tk", "shot", "sh", "sc", "lod", "cam"];
/// Each unit that may follow a time, with how many of it make a second.
const UNITS: [(&str, Fixed); 4] = [("s", 1), ("sec", 1), ("ms", 1_000), ("us", 1_000_000)];

fn is_no_letter(c: char) -> bool {
    !c.is_ascii_alphabetic()
}

fn last_word(text: &str) -> String {
    text.rsplit(is_no_letter).next().unwrap_or_default().to_ascii_lowercase()
}

fn first_word(text: &str) -> String {
    text.split(is_no_letter).next().unwrap_or_default().to_ascii_lowercase()
}

impl Pattern {
    fn word_before(&self) -> String {
        last_word(self.before.trim_end_matches(SEPARATORS))
    }

    /// How many of the label's units make a second, if the name says that it is a time: `t_0.05`, `sim_50.0ms`.
    pub(super) fn time_rate(&self) -> Option<Fixed> {
        let unit = first_word(&self.after);
        if let Some(&(_, rate)) = UNITS.iter().find(|known| known.0 == unit) {
            return Some(rate);
        }
        let word = self.word_before();
        (TIME_WORDS.contains(&&*word) || word.ends_with("time")).then_some(1)
    }

    /// As in `frame_0.1`.
    pub(super) fn names_frames(&self) -> bool {
        FRAME_WORDS.contains(&&*self.word_before())
    }

    /// As in `cloth_v2`. In `shot_2` the number may as well be a frame's.
    pub(super) fn names_version(&self) -> bool {
        VERSION_WORDS.contains(&&*last_word(&self.before))
    }

    /// As in `cloth2`, where the digits may belong to the word.
    pub(super) fn touches_word(&self) -> bool {
        !last_word(&self.before).is_empty() && !self.names_frames()
    }

    /// As in `01-00-00 PM`, where the hours do not give the order.
    pub(super) fn names_half_day(&self) -> bool {
        ["am", "pm"].contains(&&*first_word(self.after.trim_start_matches(SEPARATORS)))
    }
}
