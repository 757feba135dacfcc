use std::io::Read;

pub struct Fields<'a>(&'a [u8]);

/// Reads all of `bytes`, since any left over are an error.
pub fn whole<'a, T>(bytes: &'a [u8], read: impl FnOnce(&mut Fields<'a>) -> T) -> T {
    let mut fields = Fields(bytes);
    let value = read(&mut fields);
    assert!(fields.is_empty(), "{} bytes are left over", fields.0.len());
    value
}

impl<'a> Fields<'a> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn bytes(&mut self, count: usize) -> &'a [u8] {
        self.0.split_off(..count).expect("a field is cut short")
    }

    pub fn rest(&mut self) -> &'a [u8] {
        self.bytes(self.0.len())
    }

    pub fn u8(&mut self) -> u8 {
        self.bytes(1)[0]
    }

    pub fn u32(&mut self) -> u32 {
        u32::from_le_bytes(self.bytes(4).try_into().unwrap())
    }

    pub fn u64(&mut self) -> u64 {
        u64::from_le_bytes(self.bytes(8).try_into().unwrap())
    }

    pub fn f32(&mut self) -> f32 {
        f32::from_bits(self.u32())
    }

    pub fn f64(&mut self) -> f64 {
        f64::from_bits(self.u64())
    }

    pub fn num(&mut self) -> usize {
        let byte = usize::from(self.u8());
        if byte < 128 { byte } else { byte - 128 + (self.num() << 7) }
    }

    pub fn flag(&mut self) -> bool {
        [false, true][self.num()]
    }

    pub fn int(&mut self) -> i32 {
        let n = self.num();
        (n >> 1) as i32 ^ -((n & 1) as i32)
    }

    pub fn opt(&mut self) -> Option<usize> {
        self.num().checked_sub(1)
    }

    pub fn link(&mut self, series: &mut i32) -> usize {
        *series += self.int();
        *series as usize
    }

    pub fn blob(&mut self) -> &'a [u8] {
        let length = self.num();
        self.bytes(length)
    }

    pub fn packed<T>(&mut self, read: impl FnOnce(&mut Fields) -> T) -> T {
        let blob = self.blob();
        let mut bytes = Vec::new();
        if !blob.is_empty() {
            flate2::read::ZlibDecoder::new(blob).read_to_end(&mut bytes).unwrap();
        }
        whole(&bytes, read)
    }

    pub fn items<T>(&mut self, count: usize, mut item: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..count).map(|_| item(self)).collect()
    }

    pub fn list<T>(&mut self, item: impl FnMut(&mut Self) -> T) -> Vec<T> {
        let count = self.num();
        self.items(count, item)
    }

    pub fn maybe<T>(&mut self, item: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.flag().then(|| item(self))
    }
}
