//! The running kernel's ring buffer, read as Linux's `Documentation/ABI/testing/dev-kmsg` says.

use jiff::Timestamp;

use crate::error::{Error, Result};
use crate::model::{Action, Message};

pub const DEVICE: &str = "/dev/kmsg";

/// Returns everything in the buffer now. Reading takes nothing out of it.
#[cfg(target_os = "linux")]
pub fn drain() -> Result<Vec<u8>> {
    use std::os::unix::fs::OpenOptionsExt;

    let refused = |cause: std::io::Error| {
        Error::unreadable(format!("cannot read {DEVICE}: {cause}")).hint(Message::offer(
            "it takes root on the node itself:",
            Action::local(&["sudo", "dmesg"]).into_oom(),
        ))
    };
    let device = std::fs::File::options()
        .read(true)
        .custom_flags(rustix::fs::OFlags::NONBLOCK.bits().cast_signed())
        .open(DEVICE);
    read_records(device.map_err(refused)?).map_err(refused)
}

#[cfg(not(target_os = "linux"))]
pub fn drain() -> Result<Vec<u8>> {
    Err(
        Error::unreadable("--kernel reads a Linux kernel's log, and this is not Linux").hint(
            Message::offer("read a node's instead:", Action::read_kernel_log(None)),
        ),
    )
}

/// The device gives one record to each read, and refuses a buffer too small for it.
#[cfg(target_os = "linux")]
fn read_records(mut device: impl std::io::Read) -> std::io::Result<Vec<u8>> {
    use std::io::ErrorKind::{BrokenPipe, Interrupted, WouldBlock};

    let (mut log, mut record) = (Vec::new(), [0; 8 << 10]);
    loop {
        match device.read(&mut record) {
            Ok(0) => return Ok(log),
            Ok(length) => log.extend(&record[..length]),
            Err(error) if error.kind() == WouldBlock => return Ok(log),
            // A broken pipe says that the next record was overwritten meanwhile.
            Err(error) if matches!(error.kind(), BrokenPipe | Interrupted) => {}
            Err(error) => return Err(error),
        }
    }
}

pub fn boot_time() -> Option<Timestamp> {
    let stat = std::fs::read_to_string("/proc/stat").ok()?;
    let seconds = stat.lines().find_map(|line| line.strip_prefix("btime "))?;
    Timestamp::from_second(seconds.trim().parse().ok()?).ok()
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::io::{self, ErrorKind, Read};

    struct Device(Vec<Result<&'static [u8], ErrorKind>>);

    impl Read for Device {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            self.0.remove(0)?.read(buffer)
        }
    }

    #[test]
    fn reading_passes_overwritten_records_and_stops_at_the_end() {
        let reads = vec![
            Ok(&b"a\n"[..]),
            Err(ErrorKind::BrokenPipe),
            Ok(b"b\n"),
            Err(ErrorKind::WouldBlock),
        ];
        assert_eq!(super::read_records(Device(reads)).unwrap(), b"a\nb\n");
    }
}
