//! eK-means.

use i3d_gpu::backend::cpu::Cpu;
use i3d_gpu::backend::{Backend, CLUSTER, Member};
use i3d_gpu::math::random::Random;

use crate::on_each_backend;

fn sorted(mut vertices: Vec<u32>) -> Vec<u32> {
    vertices.chunks_mut(CLUSTER).for_each(<[u32]>::sort_unstable);
    vertices
}

#[test]
fn assign_finds_the_best_capped_split_of_a_pair() {
    let gap = |a: &Member, b: &Member| (0..3).map(|i| f64::from(a.point[i] - b.point[i]).powi(2)).sum::<f64>();
    on_each_backend(|backend| {
        let mut random = Random(1);
        for (sizes, extent) in [
            ([64, 64], 16384),
            ([1, 1], 9),
            ([63, 2], 16384),
            ([40, 50], 3),
            ([10, 30], 2),
            ([5, 40], 4),
            ([64, 63], 1),
        ] {
            let member = |i: usize| match i % CLUSTER < sizes[i / CLUSTER % 2] {
                true => Member { point: [0; 3].map(|_| random.below(extent) as i32), vertex: i as u32 },
                false => Member::ABSENT,
            };
            let before: Vec<Member> = (0..10 * CLUSTER).map(member).collect();
            let mut clusters = backend.clusters(&before).unwrap();
            let centres = clusters.assign(&[]).unwrap();
            clusters.assign(&[(0..5).map(|pair| [2 * pair, 2 * pair + 1]).collect()]).unwrap();
            let member = |vertex: u32| before.get(vertex as usize).copied().unwrap_or(Member::ABSENT);
            let after: Vec<Member> = clusters.vertices().unwrap().into_iter().map(member).collect();
            for ((before, after), centres) in
                before.chunks(2 * CLUSTER).zip(after.chunks(2 * CLUSTER)).zip(centres.chunks(2))
            {
                let mut all: Vec<_> = before.iter().filter(|member| member.is_present()).collect();
                all.sort_by(|a, b| {
                    (gap(a, &centres[0]) - gap(a, &centres[1])).total_cmp(&(gap(b, &centres[0]) - gap(b, &centres[1])))
                });
                let cost = |cut: usize| {
                    all.iter().enumerate().map(|(i, member)| gap(member, &centres[usize::from(i >= cut)])).sum()
                };
                let best = (1..all.len())
                    .filter(|cut| *cut.max(&(all.len() - cut)) <= CLUSTER)
                    .map(cost)
                    .fold(f64::MAX, f64::min);
                let placed = after.iter().enumerate().filter(|(_, member)| member.is_present());
                assert_eq!(placed.clone().count(), all.len());
                assert_eq!(
                    placed.map(|(i, member)| gap(member, &centres[i / CLUSTER])).sum::<f64>(),
                    best,
                    "{sizes:?}"
                );
            }
            let passes = [vec![[1, 2], [4, 3]], vec![[0, 2], [9, 1]]];
            let mut twin = Cpu.clusters(&after).unwrap();
            assert_eq!(clusters.assign(&passes).unwrap(), twin.assign(&passes).unwrap());
            assert_eq!(sorted(clusters.vertices().unwrap()), sorted(twin.vertices().unwrap()));
        }
    });
}
