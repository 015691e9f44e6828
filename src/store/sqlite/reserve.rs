//! A file of zeros that holds the room which the database needs to get out of a full disk.
//!
//! New pages lie in the log until a checkpoint copies them. If the disk fills before that, the log can neither grow nor
//! be emptied, and even a deletion fails for good. Giving up this file makes room for that copy.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

/// What is kept beyond the need: half for the database to grow by, and half for the log of a sweep.
const MARGIN: u64 = 512 << 10;

pub(crate) struct Reserve {
    database: PathBuf,
    file: PathBuf,
    /// The size of the database up to which there is known to be room.
    room_until: u64,
}

impl Reserve {
    pub(crate) fn beside(database: &Path) -> Self {
        let mut file = database.as_os_str().to_owned();
        file.push("-reserve");
        Self {
            database: database.into(),
            file: file.into(),
            room_until: 0,
        }
    }

    /// Makes sure that the database's own file can grow to `size` bytes.
    pub(crate) fn ensure_room_for(&mut self, size: u64) -> io::Result<()> {
        if size <= self.room_until {
            return Ok(());
        }
        // A database in memory has no file.
        let written = fs::metadata(&self.database).map_or(size, |database| database.len());
        if size <= written {
            self.room_until = written;
            return Ok(());
        }
        let mut file = File::options().create(true).append(true).open(&self.file)?;
        let missing = (size - written + MARGIN).saturating_sub(file.metadata()?.len());
        io::copy(&mut io::repeat(0).take(missing), &mut file)?;
        self.room_until = size + MARGIN / 2;
        Ok(())
    }

    pub(crate) fn release(&mut self) {
        self.room_until = 0;
        fs::remove_file(&self.file).ok();
    }
}
