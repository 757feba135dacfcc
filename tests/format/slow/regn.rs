use super::entropy::series;
use super::fields::Fields;
use super::pose::Pose;

pub struct Regions {
    pub regions: usize,
    pub bodies: usize,
    pub labels: Vec<usize>,
    pub guests: Vec<Option<Guest>>,
}

#[derive(Clone, Copy)]
pub struct Guest {
    pub region: usize,
    pub share: i32,
}

pub fn read(fields: &mut Fields, pose: &Pose) -> Regions {
    let (regions, bodies, rings) = (fields.num(), fields.num(), fields.num());
    let vertices = pose.welds.len();
    let labels = if regions + bodies > 1 { labels(fields, pose) } else { vec![0; vertices] };
    let mut guests: Vec<Option<Guest>> = vec![None; vertices];
    for &share in &[3, 1][..rings] {
        let before = guests.clone();
        for vertex in (0..vertices).filter(|&vertex| labels[vertex] < regions && before[vertex].is_none()) {
            let offer = |&neighbour: &usize| {
                if labels[neighbour] != labels[vertex] {
                    Some(labels[neighbour])
                } else {
                    before[neighbour].map(|guest| guest.region)
                }
            };
            let lowest = pose.graph[vertex].iter().filter_map(offer).min();
            guests[vertex] = lowest.filter(|&label| label < regions).map(|region| Guest { region, share });
        }
    }
    Regions { regions, bodies, labels, guests }
}

fn labels(fields: &mut Fields, pose: &Pose) -> Vec<usize> {
    let no_twins = pose.welds.iter().enumerate().filter(|&(vertex, &weld)| vertex == weld).count();
    let mut values = series(fields, no_twins).into_iter();
    let mut labels: Vec<usize> = Vec::new();
    for (vertex, &weld) in pose.welds.iter().enumerate() {
        labels.push(if weld == vertex {
            let below = pose.graph[vertex].range(..vertex).next_back().map(|&neighbour| &labels[neighbour]);
            below.or(labels.last()).unwrap_or(&0).wrapping_add_signed(values.next().unwrap() as isize)
        } else {
            labels[weld]
        });
    }
    labels
}
