use std::fs;
use std::path::Path;

use super::{archext, Scratch};

/// What `archext addon` printed.
#[derive(Debug, PartialEq, Eq)]
pub struct BenchRun {
    pub out: Vec<String>,
    /// Errors and warnings.
    pub errors: Vec<String>,
    /// The lines of all tracebacks.
    pub calls: Vec<String>,
    pub succeeded: bool,
}

impl BenchRun {
    /// Runs the files as `1.lua`, `2.lua` and so on.
    pub fn new(files: &[impl AsRef<[u8]>], flags: &[&str]) -> Self {
        let names: Vec<_> = (1..=files.len()).map(|number| format!("{number}.lua")).collect();
        let names = names.iter().map(String::as_str);
        let files: Vec<_> = names.clone().zip(files).collect();
        Self::among(&files, &Vec::from_iter(names.chain(flags.iter().copied())))
    }

    /// Runs in a folder that holds these files.
    pub fn among(files: &[(&str, impl AsRef<[u8]>)], arguments: &[&str]) -> Self {
        let folder = Scratch::new();
        for (name, content) in files {
            fs::create_dir_all(Path::new(folder.path()).join(name).parent().unwrap()).unwrap();
            folder.write(name, content);
        }
        Self::within(folder.path(), arguments)
    }

    pub fn within(folder: &str, arguments: &[&str]) -> Self {
        let mut command = archext();
        // No result may depend on the machine's time zone.
        command.env("TZ", "CET-1CEST").arg("addon").args(arguments).current_dir(folder);
        let output = command.output().unwrap();
        let succeeded = output.status.success();
        assert!(succeeded || matches!(output.status.code(), Some(1 | 2)), "{output:?}");
        let lines =
            |bytes| Vec::from_iter(String::from_utf8(bytes).unwrap().lines().map(String::from));
        let (calls, errors) = lines(output.stderr).into_iter().partition(|it| it.starts_with(' '));
        Self { out: lines(output.stdout), errors, calls, succeeded }
    }

    /// With one player, `A`.
    pub fn alone(files: &[&str]) -> Self {
        Self::new(files, &["--player", "A"])
    }

    /// The output of a run that had no error.
    #[track_caller]
    pub fn clean(self) -> Vec<String> {
        assert!(self.succeeded && self.errors.is_empty(), "{self:#?}");
        self.out
    }
}
