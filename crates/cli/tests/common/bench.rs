use super::{archext, Scratch};

/// What `archext addon` printed. Files are named without their folder.
#[derive(Debug, PartialEq, Eq)]
pub struct BenchRun {
    pub out: Vec<String>,
    pub errors: Vec<String>,
    pub succeeded: bool,
}

impl BenchRun {
    /// Runs the files as `1.lua`, `2.lua` and so on.
    pub fn new(files: &[impl AsRef<[u8]>], flags: &[&str]) -> Self {
        let (folder, mut command) = (Scratch::new(), archext());
        command.arg("addon").current_dir(folder.path());
        for (number, source) in (1..).zip(files) {
            let name = format!("{number}.lua");
            folder.write(&name, source);
            command.arg(name);
        }
        let output = command.args(flags).output().unwrap();
        let lines = |bytes| String::from_utf8(bytes).unwrap().lines().map(String::from).collect();
        let succeeded = output.status.success();
        assert!(succeeded || matches!(output.status.code(), Some(1 | 2)), "{output:?}");
        Self { out: lines(output.stdout), errors: lines(output.stderr), succeeded }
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
