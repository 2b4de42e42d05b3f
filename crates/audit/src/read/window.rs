//! Random access to a stream that only reads forward, in bounded memory.
//!
//! Linkers put an ELF file's tables at its start, and patchelf moves them together to its end. So
//! the first and the latest blocks stay in memory. Reading any other opens the stream again.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::ops::Range;

use super::budget::MIB;
use super::{Open, corrupt};

const BLOCK: u64 = 64 * 1024;
const FIRST_BLOCKS: u64 = 16 * MIB / BLOCK;
const LATEST_BLOCKS: usize = (8 * MIB / BLOCK) as usize;

pub struct Window<'a> {
    stream: Box<dyn Read + 'a>,
    reopen: Open<'a>,
    size: u64,
    /// The number of the block that `stream` gives next.
    next: u64,
    first: Vec<Vec<u8>>,
    /// The blocks just before `next`.
    latest: VecDeque<Vec<u8>>,
}

impl<'a> Window<'a> {
    /// `stream` is at the start of `size` bytes, and `reopen` gives the same bytes again.
    pub fn new(stream: Box<dyn Read + 'a>, reopen: Open<'a>, size: u64) -> Self {
        Self { stream, reopen, size, next: 0, first: Vec::new(), latest: VecDeque::new() }
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// The range of `length` bytes at `offset`, or an error that names `what` if the file is shorter.
    pub fn range(&self, offset: u64, length: u64, what: &str) -> io::Result<Range<u64>> {
        let end = offset.checked_add(length).filter(|end| *end <= self.size);
        let cut_off = || corrupt(format!("the file ends at byte {}, before {what}", self.size));
        Ok(offset..end.ok_or_else(cut_off)?)
    }

    /// Some bytes from the start of `range`: at least one, unless it is empty.
    pub fn piece(&mut self, range: Range<u64>) -> io::Result<&[u8]> {
        if range.start >= range.end.min(self.size) {
            return Ok(&[]);
        }
        let rest = &self.block(range.start / BLOCK)?[(range.start % BLOCK) as usize..];
        Ok(&rest[..(rest.len() as u64).min(range.end - range.start) as usize])
    }

    /// The bytes of `range` that are in the file.
    pub fn read(&mut self, range: Range<u64>) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        loop {
            match self.piece(range.start + bytes.len() as u64..range.end)? {
                [] => return Ok(bytes),
                piece => bytes.extend_from_slice(piece),
            }
        }
    }

    /// If at most `most` bytes are left, reads to the end of the stream, which tests its checksum.
    pub fn finish_within(mut self, most: u64) -> io::Result<()> {
        if self.size.saturating_sub(self.next * BLOCK) <= most {
            io::copy(&mut self.stream, &mut io::sink())?;
        }
        Ok(())
    }

    fn block(&mut self, number: u64) -> io::Result<&[u8]> {
        let is_kept =
            number < self.first.len() as u64 || number + self.latest.len() as u64 >= self.next;
        if !is_kept {
            self.stream = (self.reopen)()?;
            self.next = 0;
            self.first.clear();
            self.latest.clear();
        }
        while self.next <= number {
            self.advance()?;
        }
        Ok(if number < FIRST_BLOCKS {
            &self.first[number as usize]
        } else {
            &self.latest[self.latest.len() - (self.next - number) as usize]
        })
    }

    fn advance(&mut self) -> io::Result<()> {
        let oldest =
            if self.latest.len() == LATEST_BLOCKS { self.latest.pop_front() } else { None };
        let mut block = oldest.unwrap_or_default();
        block.resize(BLOCK.min(self.size - self.next * BLOCK) as usize, 0);
        self.stream.read_exact(&mut block).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => corrupt("the data ends early"),
            _ => error,
        })?;
        if self.next < FIRST_BLOCKS {
            self.first.push(block)
        } else {
            self.latest.push_back(block)
        }
        self.next += 1;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn reopens_only_for_bytes_that_it_let_go() {
        let mut data = vec![0; 40 * MIB as usize + 5];
        let marks = [3, BLOCK - 2, 16 * MIB - 2, 20 * MIB, 35 * MIB, 40 * MIB + 1];
        for mark in marks {
            data[mark as usize..][..4].copy_from_slice(&(mark as u32).to_le_bytes());
        }
        let opened = Cell::new(0);
        let open = || -> io::Result<Box<dyn Read + '_>> {
            opened.set(opened.get() + 1);
            Ok(Box::new(&data[..]))
        };
        let mut window = Window::new(Box::new(&data[..]), &open, data.len() as u64);
        for (index, reopenings) in [(5, 0), (4, 0), (0, 0), (1, 0), (3, 1), (2, 1), (5, 1)] {
            let mark = marks[index];
            assert_eq!(window.read(mark..mark + 4).unwrap(), (mark as u32).to_le_bytes());
            assert_eq!(opened.get(), reopenings);
        }
    }
}
