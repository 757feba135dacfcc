//! Records which clauses of the page a file has used, so that a test can tell that it checked them.

use std::cell::RefCell;
use std::collections::BTreeSet;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Feature {
    // Tracks.
    RoundedFloats,
    Pool,
    Slice,
    CopyOfPositions,
    CopyOfAnEcho,
    VertexEcho,
    EchoOfACopy,
    EchoWithSeams,
    Tear,
    OwnSeam,
    EchoOfAClosedSeam,
    NormalEcho,
    CutAcrossEchoes,
    NormalsOnACopy,
    NormalsOnAnEcho,
    // `DIFF`.
    Derived,
    CorrectedVelocity,
    ExactVelocity,
    // Clouds.
    Cloud,
    GroupsOfLives,
    UnusedCloudFrames,
    GuidedPath,
    SharedGuidance,
    ShortGuide,
    HoldsOfTheGuide,
    RunsOfHolds,
    ExactPoint,
    // Links.
    LinksForward,
    LinksBack,
    // `DATA`.
    UnitQuaternions,
    Matrices,
    Pivot,
    HistoryOfHalves,
    HistoryOfQuaternions,
    QuaternionsAmongOthers,
    Edits,
    EditsOfVectors,
    // Constants over a surface.
    WedgeIndices,
    WedgeFloats,
    IndexedFloats,
    VertexFloats,
    Tip,
    LastOfAQuad,
    Onward,
    LooseElement,
    ValueOfA,
    ValueOfB,
}

thread_local! {
    static MET: RefCell<BTreeSet<Feature>> = const { RefCell::new(BTreeSet::new()) };
}

impl Feature {
    pub fn note(self) {
        MET.with_borrow_mut(|met| met.insert(self));
    }

    pub fn note_if(self, is_met: bool) {
        if is_met {
            self.note();
        }
    }
}

/// Those that this thread has noted since the call before.
pub fn take() -> BTreeSet<Feature> {
    MET.take()
}
