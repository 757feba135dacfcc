//! The materials that the prims of a scene from USD are bound to.

use super::layer::Lookup;
use super::native::Natives;
use crate::error::Result;
use crate::scene::Scene;

/// For each object, the name of the material that it binds itself, for any purpose or else for previews or renders.
pub fn bindings(scene: &Scene) -> Result<Vec<Option<String>>> {
    const RELATIONSHIPS: [&str; 3] = ["material:binding", "material:binding:preview", "material:binding:full"];
    let prims = Natives::default().prims(scene)?;
    let own = |prim: usize| {
        let mut members = RELATIONSHIPS.iter().filter_map(|name| prims[prim].member(name));
        let target = members.find_map(|member| member.fields.strings("targetPaths").first().copied())?;
        target.rsplit('/').next().map(String::from)
    };
    let composed = |object: usize| scene.objects[object].sources.iter().copied().chain([object]).find_map(own);
    Ok((0..scene.objects.len()).map(composed).collect())
}
