//! Ranks sentences by how close they are in meaning to a query.

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use minilm::{Hub, Model, rank};

const USAGE: &str = "\
usage: minilm [--model NAME_OR_FOLDER] [--] QUERY [SENTENCE]...

Prints the sentences, closest to the query first, each with its cosine. Without any, it reads one
from each line of standard input. CUBECL_DEVICE chooses the device.";

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("minilm: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result<(), Box<dyn std::error::Error>> {
    let arguments = std::env::args_os().skip(1).map(|text| text.to_string_lossy().into_owned());
    let (mut arguments, mut name, mut texts) = (arguments, Hub::MINILM.to_owned(), Vec::new());
    while let Some(argument) = arguments.next() {
        match argument.as_str() {
            "-h" | "--help" => return Ok(writeln!(io::stdout(), "{USAGE}")?),
            "--model" => name = arguments.next().ok_or("`--model` needs a name or a folder")?,
            "--" => texts.extend(arguments.by_ref()),
            _ if argument.starts_with("--") => Err(format!("unknown option {argument}\n{USAGE}"))?,
            _ => texts.push(argument),
        }
    }
    if texts.len() == 1 && !io::stdin().is_terminal() {
        let input = io::read_to_string(io::stdin());
        let input = input.map_err(|error| format!("cannot read standard input: {error}"))?;
        texts.extend(input.lines().filter(|line| !line.trim().is_empty()).map(String::from));
    }
    if texts.len() < 2 {
        Err(format!("it needs a query and at least one sentence\n{USAGE}"))?;
    }

    let model = Model::load(&cubecl::default_client()?, &Hub::from_env().folder(&name)?)?;
    let embeddings = model.embed(&texts)?;
    for (index, cosine) in rank(&embeddings[0], &embeddings[1..]) {
        match writeln!(io::stdout(), "{cosine:7.4}  {}", texts[1 + index]) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => break,
            outcome => outcome?,
        }
    }
    Ok(())
}
