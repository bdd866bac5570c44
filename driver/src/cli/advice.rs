//! The libraries' errors in terms of the command line's options.

use kohort_analysis::AnalysisError;
use kohort_analysis::surface::MethodParameter;
use kohort_model::{Error, ErrorKind, Remedy};
use kohort_viewer::ViewerError;

/// Formats `error`, with the options that caused it or that resolve it.
pub fn format_error(error: &Error) -> String {
    match error {
        Error::WithContext { context, cause } => format!("{context}: {}", format_error(cause)),
        Error::MalformedSetting(setting) => format!("`--set {setting}` needs the form KEY=VALUE"),
        _ => {
            if let Some(error) = error.downcast_ref() {
                format_analysis_error(error)
            } else if let Some(error) = error.downcast_ref() {
                format_viewer_error(error)
            } else if let ErrorKind::OutputConflict(remedy) = error.kind() {
                format!("{error}; {}", describe_remedy(remedy))
            } else {
                error.to_string()
            }
        }
    }
}

fn describe_remedy(remedy: Remedy) -> &'static str {
    match remedy {
        Remedy::Replace => "pass --force to replace it, or name another file",
        Remedy::Restart => "pass --force instead of --resume to start again",
        Remedy::Resume => "then pass --resume",
        Remedy::ResumeOrReplace => "pass --resume to continue it, or --force to start again",
    }
}

fn format_analysis_error(error: &AnalysisError) -> String {
    match error {
        AnalysisError::UnsupportedRowSelection => {
            "--atoms and --neurons need one of .extxyz .gsd .vtkhdf .csv .h5md".into()
        }
        AnalysisError::MultipleFrames { .. } => format!("{error}; select one with --frame"),
        AnalysisError::EmptyDensitySurface { .. } => format!("{error}; lower --level"),
        AnalysisError::MissingTrajectory => {
            format!("{error}; `kohort demo` writes one with --save-atoms")
        }
        AnalysisError::InvalidStateSignature => {
            "the file is not a state that `kohort surface --save` wrote".into()
        }
        AnalysisError::UnsupportedParameter { parameter, method } => format!(
            "{} is for --method {}, not {method}",
            get_option_name(*parameter),
            parameter.format_supported_methods()
        ),
        AnalysisError::EmptyMesh => format!("{error}; `--method gng --graph` shows any cloud"),
        AnalysisError::EmptyDetailRegion { low, high } => {
            format!("no point lies in the --detail box from {low:?} to {high:?}")
        }
    }
}

fn get_option_name(parameter: MethodParameter) -> &'static str {
    match parameter {
        MethodParameter::Lambda => "--lambda",
        MethodParameter::SmoothingRounds => "--smoothing",
        MethodParameter::MaxLinkAge => "--max-age",
        MethodParameter::GraphOutput => "--graph",
        MethodParameter::MaxHoleWidth => "--fill",
    }
}

fn format_viewer_error(error: &ViewerError) -> String {
    match error {
        ViewerError::PortUnavailable { port, cause } => {
            format!("cannot listen on port {port}; without --port, a free one is used: {cause}")
        }
        ViewerError::PageTooLarge { frame_stride, .. } => {
            format!("{error}, as with --frames ::{frame_stride}")
        }
    }
}
