//! Which material each face has, going by face sets, USD's bindings and OBJ's statements.

use super::{obj, usd};
use crate::error::Result;
use crate::scene::{FACES, Scene, Shape, Value};

/// How each object of a scene names its materials.
pub struct Materials {
    objects: Vec<Naming>,
}

#[derive(Clone, Default)]
struct Naming {
    /// The material of the faces that nothing else names; empty for none.
    rest: String,
    /// Each face set's material, and the property that lists its faces.
    sets: Vec<(String, usize)>,
    statements: Option<usize>,
}

/// The materials of one mesh at one time.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Slots {
    /// Those that any face has, each once. The empty name stands for no material.
    pub names: Vec<String>,
    /// For each face, an index into those.
    pub of_faces: Vec<u32>,
}

impl Materials {
    /// A face set stands for the material of its name, unless the scene is from USD, which binds materials itself.
    pub fn of(scene: &Scene) -> Result<Self> {
        let bindings = (scene.origin == usd::ORIGIN).then(|| usd::bindings(scene)).transpose()?;
        let mut objects = vec![Naming::default(); scene.objects.len()];
        for (index, faces) in scene.named(FACES).into_iter().enumerate() {
            let object = &scene.objects[index];
            if let Some(bindings) = &bindings {
                objects[index].rest = scene.lineage(index).find_map(|it| bindings[it].clone()).unwrap_or_default();
            }
            let material = bindings.as_ref().map_or(Some(&object.name), |bindings| bindings[index].as_ref());
            if let (Shape::FaceSet, Some(mesh), Some(faces), Some(name)) =
                (object.shape, object.parent, faces, material)
            {
                objects[mesh].sets.push((name.clone(), faces));
            }
        }
        for (naming, statements) in objects.iter_mut().zip(scene.named(obj::STATEMENTS)) {
            naming.statements = statements;
        }
        Ok(Self { objects })
    }

    /// The properties that an object's [`slots`](Self::slots) follow from.
    pub fn properties(&self, object: usize) -> impl Iterator<Item = usize> {
        let Naming { sets, statements, .. } = &self.objects[object];
        sets.iter().map(|&(_, faces)| faces).chain(*statements)
    }

    /// For an object with so many faces, given the values of its [`properties`](Self::properties) in their order.
    pub fn slots(&self, object: usize, faces: usize, values: &[Option<Value>]) -> Slots {
        let Naming { rest, sets, .. } = &self.objects[object];
        let mut names = vec![rest.clone()];
        let mut number_of = |name: &str| {
            let known = names.iter().position(|known| known == name);
            names.extend(known.is_none().then(|| name.into()));
            known.unwrap_or(names.len() - 1) as u32
        };
        let mut of_faces = vec![0; faces];
        for ((name, _), members) in sets.iter().zip(values) {
            let number = number_of(name);
            let members = members.as_ref().and_then(Value::integers).unwrap_or_default();
            members.iter().filter(|&&face| (face as usize) < faces).for_each(|&face| of_faces[face as usize] = number);
        }
        let changes =
            Vec::from_iter(values.iter().skip(sets.len()).flatten().flat_map(|it| obj::materials(it.bytes())));
        for (index, (first, name)) in changes.iter().enumerate() {
            let end = changes.get(index + 1).map_or(faces, |(next, _)| faces.min(*next));
            of_faces[end.min(*first)..end].fill(number_of(name));
        }
        Slots { names, of_faces }.without_unused()
    }
}

impl Slots {
    fn without_unused(self) -> Self {
        let mut is_used = vec![false; self.names.len()];
        self.of_faces.iter().for_each(|&slot| is_used[slot as usize] = true);
        let numbers =
            Vec::from_iter(is_used.iter().scan(0, |count, &it| Some(std::mem::replace(count, *count + u32::from(it)))));
        Self {
            names: self.names.into_iter().zip(is_used).filter_map(|(name, is_used)| is_used.then_some(name)).collect(),
            of_faces: self.of_faces.into_iter().map(|slot| numbers[slot as usize]).collect(),
        }
    }
}
