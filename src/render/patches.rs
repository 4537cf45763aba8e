//! Changes to Kubernetes objects, as YAML that kubectl reads.

use std::io::{self, Write};

use super::answer::Encoding;
use super::prefix::CommandPrefix;
use crate::model::text::printable;

#[derive(Default)]
pub struct Patches {
    pub comments: Vec<String>,
    pub objects: Vec<serde_json::Value>,
}

impl Patches {
    pub(super) fn write(&self, prefix: &CommandPrefix, out: &mut dyn Write) -> io::Result<()> {
        (self.comments.iter()).try_for_each(|it| writeln!(out, "# {}", printable(it)))?;
        for (at, object) in self.objects.iter().enumerate() {
            out.write_all(if at == 0 { b"" } else { b"---\n" })?;
            Encoding::Yaml.write(object, prefix, out)?;
        }
        Ok(())
    }
}
