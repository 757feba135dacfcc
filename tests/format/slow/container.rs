use super::fields::{Fields, whole};

pub struct Chunks<'a> {
    pub version: u32,
    tags: Vec<&'a [u8]>,
    pub payloads: Vec<&'a [u8]>,
}

impl<'a> Chunks<'a> {
    pub fn read(file: &'a [u8]) -> Self {
        whole(file, |fields| {
            assert_eq!(fields.bytes(8), b"\x89I3D\r\n\x1a\n");
            let version = fields.u32();
            assert!(matches!(version, 1 | 2), "version {version}");
            let mut chunks = Chunks { version, tags: Vec::new(), payloads: Vec::new() };
            let mut offset = 12;
            loop {
                let (tag, length) = (fields.bytes(4), fields.u32() as usize);
                chunks.tags.push(tag);
                chunks.payloads.push(fields.bytes(length));
                assert_eq!(fields.u32(), crc32fast::hash(&file[offset..offset + 8 + length]));
                if tag == b"INDX" {
                    break;
                }
                offset += 12 + length;
            }
            assert_eq!(fields.u64(), offset as u64);
            assert_eq!(fields.bytes(4), b"I3D.");
            chunks
        })
    }

    pub fn chunk<T>(&self, number: usize, tag: &str, read: impl FnOnce(&mut Fields<'a>) -> T) -> T {
        assert_eq!(self.tags[number], tag.as_bytes());
        whole(self.payloads[number], read)
    }
}
