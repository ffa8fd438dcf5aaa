//! Times a read and an append through the C tables, and straight through the traits.
//!
//! The argument is the path of `libtensorflow_framework.so.2`, whose status functions the shim
//! calls. Each line of output has the operation, the median nanoseconds a call directly and through
//! the shim, and the number of allocations that the shim made.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;
use std::mem::zeroed;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use tf_plugin_sdk::prelude::*;
use tf_plugin_sys::{TF_Code, TF_FilesystemPluginInfo, TF_OK, TF_Status};

const CALLS: u32 = 500_000;
const ROUNDS: usize = 31;
const RECORD: &[u8] = &[7; 12];

/// Does next to nothing, so that the shim is all there is to measure.
struct Null;

impl Filesystem for Null {
    fn stat(&self, _: Uri<'_>) -> Result<Metadata> {
        Ok(Metadata::file(RECORD.len() as u64))
    }

    fn open_read(&self, _: Uri<'_>) -> Result<Box<dyn RandomAccessFile>> {
        Ok(Box::new(RECORD))
    }

    fn open_write(&self, _: Uri<'_>) -> Result<Box<dyn WritableFile>> {
        Ok(Box::new(Length(0)))
    }
}

struct Length(u64);

impl WritableFile for Length {
    fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.0 += bytes.len() as u64;
        Ok(())
    }

    fn tell(&self) -> Result<u64> {
        Ok(self.0)
    }

    fn flush(&mut self) -> Result<()> {
        Ok(())
    }

    fn sync(&mut self) -> Result<()> {
        Ok(())
    }

    fn close(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}

export_plugin! { "null" => || Ok(Null) }

struct Counting(AtomicU64);

#[global_allocator]
static ALLOCATIONS: Counting = Counting(AtomicU64::new(0));

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.0.fetch_add(1, Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(memory, layout) }
    }
}

fn nanoseconds(call: &mut impl FnMut()) -> f64 {
    let start = Instant::now();
    (0..CALLS).for_each(|_| call());
    start.elapsed().as_secs_f64() * 1e9 / f64::from(CALLS)
}

fn compare(operation: &str, mut direct: impl FnMut(), mut shim: impl FnMut()) {
    let before = ALLOCATIONS.0.load(Relaxed);
    let rounds = [(); ROUNDS].map(|()| [nanoseconds(&mut direct), nanoseconds(&mut shim)]);
    let allocations = ALLOCATIONS.0.load(Relaxed) - before;
    let [direct, shim] = [0, 1].map(|side| {
        let mut times = rounds.map(|round| round[side]);
        times.sort_by(f64::total_cmp);
        times[ROUNDS / 2]
    });
    println!("{operation} {direct:.1} {shim:.1} {allocations}");
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args_os().nth(1);
    let path = path.ok_or("usage: overhead <libtensorflow_framework.so.2>")?;
    let uri = UriBuf::parse("null:///file")?;
    let reader = black_box(Null.open_read(uri.as_uri())?);
    let mut writer = black_box(Null.open_write(uri.as_uri())?);
    let mut buffer = [0; RECORD.len()];
    let read_directly = || {
        let mut buf = ReadBuf::new(black_box(&mut buffer));
        reader.read_at(0, &mut buf).unwrap();
    };

    // SAFETY: this plays the host. The symbols have the header's signatures, zero is valid for the
    // C structures, the SDK fills every slot that is used, and each handle is opened before its use.
    unsafe {
        let tensorflow = Box::leak(Box::new(libloading::Library::new(path)?));
        let status = tensorflow.get::<extern "C" fn() -> *mut TF_Status>(b"TF_NewStatus")?();
        let code = tensorflow.get::<extern "C" fn(*mut TF_Status) -> TF_Code>(b"TF_GetCode")?;
        let check = || assert_eq!(code(status), TF_OK);

        let mut info: TF_FilesystemPluginInfo = zeroed();
        TF_InitPlugin(&mut info);
        assert_eq!(info.num_schemes, 1);
        let (tables, name) = (*info.ops, c"null:///file".as_ptr());
        let (mut fs, mut source, mut sink) = (zeroed(), zeroed(), zeroed());
        let ops = *tables.filesystem_ops;
        ops.init.unwrap()(&mut fs, status);
        check();
        ops.new_random_access_file.unwrap()(&fs, name, &mut source, status);
        check();
        ops.new_writable_file.unwrap()(&fs, name, &mut sink, status);
        check();

        let read = black_box((*tables.random_access_file_ops).read.unwrap());
        let mut buffer = [0; RECORD.len()];
        compare("read", read_directly, || {
            read(&source, 0, buffer.len(), buffer.as_mut_ptr(), status);
        });
        check();
        let append = black_box((*tables.writable_file_ops).append.unwrap());
        compare(
            "append",
            || writer.append(RECORD).unwrap(),
            || append(&sink, RECORD.as_ptr().cast(), RECORD.len(), status),
        );
        check();
    }
    Ok(())
}
