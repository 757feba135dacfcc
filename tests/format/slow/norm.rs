use std::array::from_fn;
use std::f64::consts::PI;

use super::adaptive::Adaptive;
use super::arithmetic::{Vector, cross, dot, minus, plus, square, times, unit};
use super::fields::Fields;
use super::rest::Rest;
use super::tracks::Frame;

struct Slots<'a> {
    /// Empty unless the normals fit.
    faces: Vec<&'a [u32]>,
    elements: Vec<usize>,
}

#[derive(Clone, Copy)]
enum Offset {
    Exact([f32; 3]),
    Point(Point),
}

#[derive(Clone, Copy)]
struct Point {
    x: i32,
    y: i32,
    flipped: bool,
    length: u16,
}

#[derive(Clone, Copy, Default)]
struct Fan {
    sum: Vector,
    first_side: Option<Vector>,
}

/// A stored sample that no sample names rests on nothing, and comes back empty.
pub fn read(fields: &mut Fields, rests: &[Option<Rest>]) -> Vec<Frame> {
    let (weighting, reversed, carry, step) = (fields.num(), fields.flag(), fields.flag(), f64::from(fields.f32()));
    let elements = fields.list(Fields::num);
    assert_eq!(elements.len(), rests.len());
    let Some(first_slots) = rests.iter().zip(&elements).find_map(|(rest, &count)| Some(slots(rest.as_ref()?, count)))
    else {
        fields.rest();
        return vec![Frame::new(); rests.len()];
    };
    Adaptive::read(fields, |code| {
        let fan_of_slot = read_fans(code, &first_slots);
        let count = fan_of_slot.iter().max().map_or(0, |last| last + 1);
        let (mut offsets, mut surprises) = (Vec::new(), vec![0; count]);
        let sample = |(rest, &elements): (&Option<Rest>, &usize)| {
            offsets = read_offsets(code, &offsets, &mut surprises, carry);
            let Some(rest) = rest else { return Frame::new() };
            let slots = slots(rest, elements);
            let fans = sum_fans(rest, &slots, &fan_of_slot, weighting);
            let mut normals = vec![None; elements];
            for (&element, &fan) in slots.elements.iter().zip(&fan_of_slot) {
                normals[element].get_or_insert_with(|| normal(fans[fan], offsets[fan], reversed, step));
            }
            normals.into_iter().flat_map(Option::unwrap).collect()
        };
        rests.iter().zip(&elements).map(sample).collect()
    })
}

fn slots(rest: &Rest, elements: usize) -> Slots<'_> {
    let mut slots = match rest.fit(elements) {
        Some(elements) => Slots { faces: rest.faces(), elements },
        None => Slots { faces: Vec::new(), elements: Vec::new() },
    };
    let mut is_used = vec![false; elements];
    for &element in &slots.elements {
        is_used[element] = true;
    }
    slots.elements.extend((0..elements).filter(|&element| !is_used[element]));
    slots
}

fn read_fans(code: &mut Adaptive, slots: &Slots) -> Vec<usize> {
    let vertices = slots.faces.concat().into_iter().max().map_or(0, |last| last as usize + 1);
    let mut lists: Vec<Vec<usize>> = vec![Vec::new(); vertices];
    let (mut fan_of_slot, mut fans, mut symbol) = (Vec::new(), 0usize, 0);
    for (i, &vertex) in slots.faces.iter().flat_map(|face| face.iter().enumerate()) {
        let list = &mut lists[vertex as usize];
        symbol = code.symbol("fan", &[usize::from(i == 0), list.len().min(2), symbol.min(3)]);
        let fan = match symbol {
            0 => fans,
            1 => fan_of_slot.last().copied().unwrap_or(0),
            2 => fans.saturating_sub(code.unsigned("fans back", &[])),
            _ => list.get(symbol - 3).copied().unwrap_or(fans),
        };
        fans = fans.max(fan + 1);
        if !list.contains(&fan) {
            list.insert(0, fan);
            list.truncate(6);
        }
        fan_of_slot.push(fan);
    }
    fan_of_slot.extend(fans..fans + slots.elements.len() - fan_of_slot.len());
    fan_of_slot
}

fn read_offsets(code: &mut Adaptive, before: &[Offset], surprises: &mut [usize], carry: bool) -> Vec<Offset> {
    let mut offsets: Vec<Offset> = Vec::new();
    for fan in 0..surprises.len() {
        let zero = Point { x: 0, y: 0, flipped: false, length: 0x3f80 };
        let mut point = match before.get(fan).or(offsets.last()) {
            Some(&Offset::Point(point)) if carry => point,
            Some(&Offset::Point(point)) => Point { length: point.length, ..zero },
            _ => zero,
        };
        let context = [surprises[fan], surprises[fan.saturating_sub(1)]];
        let mut symbol = code.symbol("offset", &context);
        if symbol == 11 {
            point.length = point.length.wrapping_add(code.signed("length", &[]) as u16);
            symbol = code.symbol("offset", &context);
        }
        offsets.push(if symbol <= 10 {
            let [x, y] = match symbol {
                0..=8 => [symbol / 3, symbol % 3].map(|change| [0, 1, -1][change]),
                _ => from_fn(|_| code.signed("change", &[surprises[fan]])),
            };
            let flipped = point.flipped != (symbol == 10);
            Offset::Point(Point { x: point.x.wrapping_add(x), y: point.y.wrapping_add(y), flipped, ..point })
        } else {
            Offset::Exact(from_fn(|_| f32::from_bits((code.raw(16) << 16 | code.raw(16)) as u32)))
        });
        surprises[fan] = usize::from(symbol > 0) + usize::from(symbol > 8);
    }
    offsets
}

fn sum_fans(rest: &Rest, slots: &Slots, fan_of_slot: &[usize], weighting: usize) -> Vec<Fan> {
    let mut fans = vec![Fan::default(); fan_of_slot.len()];
    let mut fan_of_corner = fan_of_slot.iter();
    for face in &slots.faces {
        let positions = &rest.positions.as_ref().unwrap().before_cuts;
        let p: Vec<Vector> =
            face.iter().map(|&v| from_fn(|axis| f64::from(positions[3 * v as usize + axis]))).collect();
        let area = (2..p.len()).fold([0.0; 3], |sum, i| plus(sum, cross(minus(p[i - 1], p[0]), minus(p[i], p[0]))));
        let n = if matches!(weighting, 0 | 3) { unit(area).unwrap_or_default() } else { area };
        for i in 0..p.len() {
            let (a, b) = (minus(p[(i + 1) % p.len()], p[i]), minus(p[(i + p.len() - 1) % p.len()], p[i]));
            let weight = if matches!(weighting, 1 | 3) { 1.0 } else { angle(a, b) };
            let fan = &mut fans[*fan_of_corner.next().unwrap()];
            fan.sum = plus(fan.sum, times(n, weight));
            fan.first_side.get_or_insert(a);
        }
    }
    fans
}

fn angle(a: Vector, b: Vector) -> f64 {
    let l = (square(a) * square(b)).sqrt();
    if !l.is_normal() {
        return 0.0;
    }
    let x = (dot(a, b).abs() / l).min(1.0);
    let angle = (1.0 - x).sqrt() * (1.5707288 + x * (-0.2121144 + x * (0.074261 - 0.0187293 * x)));
    if dot(a, b) < 0.0 { PI - angle } else { angle }
}

fn normal(fan: Fan, offset: Offset, reversed: bool, step: f64) -> [f32; 3] {
    let point = match offset {
        Offset::Exact(normal) => return normal,
        Offset::Point(point) => point,
    };
    let w = times(unit(fan.sum).unwrap_or([0.0, 0.0, 1.0]), if reversed { -1.0 } else { 1.0 });
    let sides = fan.first_side.into_iter().chain([[1.0, 0.0, 0.0], [0.0, 1.0, 0.0]]);
    let v = sides.filter(|&s| square(cross(w, s)) > 1e-6 * square(s)).find_map(|s| unit(cross(w, s))).unwrap();
    let u = cross(v, w);
    let (x, y) = (f64::from(point.x) * step, f64::from(point.y) * step);
    let q = x * x + y * y;
    let z = if point.flipped { q - 1.0 } else { 1.0 - q };
    let length = f64::from(f32::from_bits(u32::from(point.length) << 16));
    from_fn(|axis| ((2.0 * x * u[axis] + 2.0 * y * v[axis] + z * w[axis]) / (1.0 + q) * length) as f32)
}
