//! Reads an ELF file by its segments, as the dynamic linker does, so it needs no section headers.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use object::elf::{self, Dyn64, FileHeader64, ProgramHeader64, Sym64};
use object::read::elf::{Dyn, FileHeader, ProgramHeader, Sym};
use object::{LittleEndian, Pod};

use base::path::name_of;

use super::budget::{Budget, MIB, past_limit};
use super::window::Window;
use super::{corrupt, printable};
use crate::artifact::{Binary, Linkage};
use crate::cuda::after_cuda_prefix;
use crate::soname::is_runtime;

pub const MAGIC: &[u8] = b"\x7fELF";
const LE: LittleEndian = LittleEndian;
const MAX_TABLE_MIB: u64 = 16;
const MAX_NAME_BYTES: u64 = 64 * 1024;
/// No function of the runtime has a longer name.
const MAX_SYMBOL_BYTES: u64 = 128;

/// The read-only data of a static runtime holds all of these, stripped or not. The `|` is removed
/// before the search. It keeps this program's own binary from looking static.
const MARKS: [&str; 3] = [
    "__cuda|InitModule",
    "startup failure| in cuda runtime",
    "CUDA driver version is insufficient| for CUDA runtime version",
];

type Header = FileHeader64<LittleEndian>;
type Segment = ProgramHeader64<LittleEndian>;
type Symbol = Sym64<LittleEndian>;

pub enum Elf {
    Binary(Binary),
    /// A program or library for a processor that the audit does not know.
    Foreign,
    /// An object file, a core dump or GPU code, which the dynamic linker never loads.
    NotLoadable,
}

/// Reads a file that starts with [`MAGIC`].
pub fn read(window: &mut Window<'_>, budget: &Budget<'_>) -> io::Result<Elf> {
    let start = window.read(window.range(0, 20, "the end of the ELF header")?)?;
    let (kind, machine) = match start[4..6] {
        [1 | 2, 1] => ([start[16], start[17]], [start[18], start[19]]),
        [1 | 2, 2] => ([start[17], start[16]], [start[19], start[18]]),
        _ => return Err(corrupt("the ELF header is not valid")),
    };
    let (kind, machine) = (u16::from_le_bytes(kind), u16::from_le_bytes(machine));
    if [elf::ET_REL.0, elf::ET_CORE.0].contains(&kind) || machine == elf::EM_CUDA.0 {
        return Ok(Elf::NotLoadable);
    }
    let arch = match (&start[4..6], elf::Machine(machine)) {
        ([2, 1], elf::EM_X86_64) => "x86_64",
        ([2, 1], elf::EM_AARCH64) => "aarch64",
        _ => return Ok(Elf::Foreign),
    };
    let mut file = File::open(window)?;
    let marks = file.count_marks()?;
    file.describe(arch, marks, budget).map(Elf::Binary)
}

fn table<T: Pod>(window: &mut Window<'_>, at: u64, count: u64, what: &str) -> io::Result<Vec<T>> {
    let range = window.range(at, count.saturating_mul(size_of::<T>() as u64), what)?;
    if range.end - range.start > MAX_TABLE_MIB * MIB {
        return Err(past_limit(format!("{MAX_TABLE_MIB} MiB for one ELF table")));
    }
    let bytes = window.read(range)?;
    let items = object::pod::slice_from_all_bytes(&bytes);
    Ok(items.map_err(|()| corrupt(format!("cannot read {what}")))?.to_vec())
}

struct File<'a, 'w> {
    window: &'a mut Window<'w>,
    header: Header,
    segments: Vec<Segment>,
    has_interpreter: bool,
    dynamic: Vec<Dyn64<LittleEndian>>,
}

impl<'a, 'w> File<'a, 'w> {
    fn open(window: &'a mut Window<'w>) -> io::Result<Self> {
        let header: Header = table(window, 0, 1, "the end of the ELF header")?[0];
        if ![elf::ET_EXEC, elf::ET_DYN].contains(&header.e_type(LE))
            || usize::from(header.e_phentsize(LE)) != size_of::<Segment>()
            || header.e_phnum(LE) == 0
        {
            return Err(corrupt("the ELF header is not valid"));
        }
        let count = header.e_phnum(LE).into();
        let mut segments: Vec<Segment> =
            table(window, header.e_phoff(LE), count, "its program headers")?;
        let has_interpreter = segments.iter().any(|segment| segment.p_type(LE) == elf::PT_INTERP);
        segments.retain(|segment| {
            [elf::PT_LOAD, elf::PT_DYNAMIC].contains(&segment.p_type(LE))
                && segment.p_filesz(LE) > 0
        });
        segments.sort_by_key(|segment| segment.p_offset(LE));
        for segment in &segments {
            window.range(segment.p_offset(LE), segment.p_filesz(LE), "the end of a segment")?;
        }
        let sections = u64::from(header.e_shnum(LE)) * u64::from(header.e_shentsize(LE));
        window.range(header.e_shoff(LE), sections, "the end of its section headers")?;
        Ok(Self { window, header, segments, has_interpreter, dynamic: Vec::new() })
    }

    /// How many of [`MARKS`] are in the read-only segments, where `.rodata` is.
    fn count_marks(&mut self) -> io::Result<usize> {
        static FINDERS: LazyLock<[Finder<'static>; 3]> =
            LazyLock::new(|| MARKS.map(|mark| Finder::new(&mark.replace('|', "")).into_owned()));
        let overlap = MARKS.iter().map(|mark| mark.len()).max().unwrap_or(0);
        let mut missing: Vec<_> = FINDERS.iter().collect();
        let mut at = 0;
        for segment in self.segments.iter().filter(|s| s.p_flags(LE).0 & elf::PF_W.0 == 0) {
            let (start, length) = segment.file_range(LE);
            let mut text = Vec::new();
            at = at.max(start);
            while at < start + length && !missing.is_empty() {
                let piece = self.window.piece(at..start + length)?;
                at += piece.len() as u64;
                text.drain(..text.len().saturating_sub(overlap));
                text.extend_from_slice(piece);
                missing.retain(|finder| finder.find(&text).is_none());
            }
        }
        Ok(MARKS.len() - missing.len())
    }

    fn describe(
        mut self,
        arch: &'static str,
        marks: usize,
        budget: &Budget<'_>,
    ) -> io::Result<Binary> {
        if let Some(segment) = self.segments.iter().find(|s| s.p_type(LE) == elf::PT_DYNAMIC) {
            let (at, length) = segment.file_range(LE);
            let count = length / size_of::<Dyn64<LittleEndian>>() as u64;
            self.dynamic = table(self.window, at, count, "its dynamic table")?;
            let end = self.dynamic.iter().position(|entry| entry.d_tag(LE) == elf::DT_NULL);
            self.dynamic.truncate(end.ok_or_else(|| corrupt("the dynamic table has no end"))?);
        }
        let names = self.names(budget)?;
        let named = |tag| self.values(tag).map(|offset| &names[&offset]);
        let soname = named(elf::DT_SONAME).next().cloned();
        let runpath = named(elf::DT_RUNPATH).next();
        let passes_rpath_on = runpath.is_none();
        let search = runpath.or(named(elf::DT_RPATH).next()).filter(|search| !search.is_empty());
        let kept = |name: &str| budget.keep(name).map(|()| name.to_owned());
        let rpath = search.iter().flat_map(|search| search.split(':')).map(kept);
        let rpath = rpath.collect::<io::Result<_>>()?;
        let needed =
            named(elf::DT_NEEDED).map(|name| kept(name)).collect::<io::Result<Vec<_>>>()?;

        let cudart = if soname.as_deref().is_some_and(is_runtime) {
            Linkage::Runtime
        } else if needed.iter().any(|name| is_runtime(name_of(name))) {
            Linkage::Dynamic
        } else if marks == MARKS.len() {
            Linkage::Static
        } else if marks > 0 {
            Linkage::Unknown
        } else {
            Linkage::None
        };
        let is_program =
            self.header.e_type(LE) == elf::ET_EXEC || (self.has_interpreter && soname.is_none());
        let (mut cuda_calls, mut cuda_exports) = (Vec::new(), Vec::new());
        if cudart != Linkage::Runtime {
            for (name, symbol) in self.cuda_symbols(budget)? {
                if !symbol.is_undefined(LE) {
                    cuda_exports.push(name);
                } else if !symbol.is_weak() {
                    cuda_calls.push(name);
                }
            }
        }
        Ok(Binary {
            arch,
            cudart,
            soname,
            needed,
            rpath,
            passes_rpath_on,
            is_program,
            cuda_calls,
            cuda_exports,
        })
    }

    fn values(&self, tag: elf::DynamicTag) -> impl Iterator<Item = u64> {
        self.dynamic.iter().filter(move |entry| entry.d_tag(LE) == tag).map(|entry| entry.d_val(LE))
    }

    /// The offset in the file of the table that `tag` points to.
    fn offset_of(&self, tag: elf::DynamicTag) -> io::Result<Option<u64>> {
        let Some(address) = self.values(tag).next() else { return Ok(None) };
        let offset = self.segments.iter().find_map(|segment| {
            let inside = address.checked_sub(segment.p_vaddr(LE))?;
            (inside < segment.p_filesz(LE)).then(|| segment.p_offset(LE) + inside)
        });
        offset.map(Some).ok_or_else(|| corrupt("the dynamic table points outside the file"))
    }

    fn string_table(&self) -> io::Result<Range<u64>> {
        let length = self.values(elf::DT_STRSZ).next().unwrap_or(0);
        let at = self.offset_of(elf::DT_STRTAB)?.unwrap_or(0);
        self.window.range(at, length, "the end of its string table")
    }

    /// The string at `offset` in `strings`, unless it has no end within `most` bytes.
    fn string(
        &mut self,
        strings: &Range<u64>,
        offset: u64,
        most: u64,
    ) -> io::Result<Option<String>> {
        let start = strings.start.saturating_add(offset);
        let end = start.saturating_add(most).min(strings.end);
        let mut bytes = Vec::new();
        loop {
            let piece = self.window.piece(start + bytes.len() as u64..end)?;
            let length = memchr::memchr(0, piece);
            bytes.extend_from_slice(&piece[..length.unwrap_or(piece.len())]);
            if length.is_some() || piece.is_empty() {
                return Ok(length.map(|_| printable(&bytes)));
            }
        }
    }

    /// The strings that the dynamic table names, by offset. They are read in the file's order.
    fn names(&mut self, budget: &Budget<'_>) -> io::Result<BTreeMap<u64, String>> {
        let tags = [elf::DT_NEEDED, elf::DT_SONAME, elf::DT_RPATH, elf::DT_RUNPATH];
        let offsets = tags.into_iter().flat_map(|tag| self.values(tag));
        let mut names: BTreeMap<_, _> = offsets.map(|offset| (offset, String::new())).collect();
        let strings = self.string_table()?;
        for (offset, name) in &mut names {
            *name = self
                .string(&strings, *offset, MAX_NAME_BYTES)?
                .ok_or_else(|| corrupt("a library name or RPATH has no end"))?;
            budget.keep(name)?;
        }
        Ok(names)
    }

    /// The dynamic symbols that are named like `cudaXxx`.
    fn cuda_symbols(&mut self, budget: &Budget<'_>) -> io::Result<Vec<(String, Symbol)>> {
        const SYMBOLS_AT_ONCE: u64 = 4096;
        let mut names = self.cuda_names(budget)?;
        let mut found = Vec::new();
        let Range { start: mut at, end } = self.symbol_table()?;
        while !names.is_empty() {
            let count = ((end - at) / size_of::<Symbol>() as u64).min(SYMBOLS_AT_ONCE);
            if count == 0 {
                break;
            }
            let symbols: Vec<Symbol> = table(self.window, at, count, "its symbols")?;
            for symbol in symbols.into_iter().filter(|symbol| !symbol.is_local()) {
                found.extend(names.remove(&symbol.st_name(LE).into()).map(|name| (name, symbol)));
            }
            at += count * size_of::<Symbol>() as u64;
        }
        Ok(found)
    }

    /// The strings like `cudaXxx` in the string table, by offset. A linker stores a name inside a
    /// longer one that ends with it, so the ends of other strings count too.
    fn cuda_names(&mut self, budget: &Budget<'_>) -> io::Result<HashMap<u64, String>> {
        const CHUNK: u64 = MIB;
        let strings = self.string_table()?;
        let mut names = HashMap::new();
        for start in strings.clone().step_by(CHUNK as usize) {
            let end = (start + CHUNK + MAX_SYMBOL_BYTES).min(strings.end);
            let text = self.window.read(start..end)?;
            for found in memchr::memmem::find_iter(&text, b"cuda") {
                let rest = &text[found..text.len().min(found + MAX_SYMBOL_BYTES as usize)];
                let Some(length) = memchr::memchr(0, rest) else { continue };
                if after_cuda_prefix(&String::from_utf8_lossy(&rest[..length])).is_none() {
                    continue;
                }
                let underscores = text[..found].iter().rev().take(2).take_while(|c| **c == b'_');
                for at in found - underscores.count()..=found {
                    let name = printable(&text[at..found + length]);
                    budget.keep(&name)?;
                    names.insert(start - strings.start + at as u64, name);
                }
            }
        }
        Ok(names)
    }

    /// Where the dynamic symbols are. Only section headers, which a file may lack, give their
    /// number. So the table is taken to run up to the next one, or to the end of its segment.
    fn symbol_table(&self) -> io::Result<Range<u64>> {
        #[rustfmt::skip]
        const TABLES: [elf::DynamicTag; 8] = [
            elf::DT_STRTAB, elf::DT_HASH, elf::DT_GNU_HASH, elf::DT_VERSYM, elf::DT_VERDEF,
            elf::DT_VERNEED, elf::DT_RELA, elf::DT_JMPREL,
        ];
        let Some(start) = self.offset_of(elf::DT_SYMTAB)? else { return Ok(0..0) };
        let tables = TABLES.into_iter().filter_map(|tag| self.offset_of(tag).ok().flatten());
        let segments = self.segments.iter().map(|segment| segment.file_range(LE));
        let bounds = tables.chain(segments.flat_map(|(at, length)| [at, at + length]));
        Ok(start..bounds.filter(|bound| *bound > start).min().unwrap_or(start))
    }
}
