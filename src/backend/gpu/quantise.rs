//! From a segment's trajectories to its symbols, by PCA.

use super::frames::Frames;
use super::predict::{Predicted, Predicting, predict};
use super::project::{Projecting, project};
use super::rows::Rows;
use crate::backend::Projection;
use crate::coding::layout::Layout;
use crate::coding::predict::Predictor;
use crate::coding::samples::stride;
use crate::error::Result;
use crate::gpu::Device;

/// Submits the work, and does not wait. There is a projection and a predictor for each of the layout's blocks.
pub fn pca(
    device: &Device,
    frames: &Frames,
    layout: &Layout,
    rows: &Rows,
    projections: &[Projection],
    predictors: &[Predictor],
) -> Result<Predicted> {
    let mut batch = device.batch();
    let mut projecting = Vec::with_capacity(projections.len());
    for (block, projection) in layout.blocks.iter().zip(projections) {
        debug_assert!(projection.vertices == layout.vertices[block.rows.clone()]);
        let stride = stride([projection.components()]);
        projecting.push(Projecting { projection, frames: 0..frames.shape.frames, first_row: block.rows.start, stride });
    }
    let projected = project(&mut batch, frames, &rows.vertices, &projecting)?;

    let stride = stride(predictors.iter().map(|predictor| predictor.components));
    let mut predicting = Vec::with_capacity(predictors.len());
    for ((block, predictor), targets) in layout.blocks.iter().zip(predictors).zip(&projected.places) {
        let first_row = block.rows.start;
        predicting.push(Predicting { block, first_row, predictor, targets, target_scale: 1.0, stride });
    }
    let predicted = predict(&mut batch, &rows.packed, &projected.targets, &predicting)?;
    batch.submit()?;
    Ok(predicted)
}
