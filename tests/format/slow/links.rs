use super::adaptive::Adaptive;
use super::features::Feature;

/// For each of a sample's elements, the one that it is linked to in the sample before, or `None` if it is new.
pub fn read(code: &mut Adaptive, elements: usize) -> Vec<Option<usize>> {
    let mut links = Vec::new();
    let mut cursor = 0usize;
    while links.len() < elements {
        let new = code.unsigned("new", &[]);
        links.resize(links.len() + new, None);
        if links.len() < elements {
            let jump = code.signed("cursor", &[]);
            Feature::LinksForward.note_if(jump > 0);
            Feature::LinksBack.note_if(jump < 0);
            let first = cursor.checked_add_signed(jump as isize).unwrap();
            cursor = first + code.unsigned("linked", &[]) + 1;
            links.extend((first..cursor).map(Some));
        }
    }
    assert_eq!(links.len(), elements);
    links
}
