//! Signal handlers: they request a stop, or remove temporary files before the process dies.

use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use kohort_formats::files::remove_temporary_files_before;
use kohort_model::execution::CancellationToken;
use kohort_model::{Result, invalid_data};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGXFSZ};
use signal_hook::iterator::{Handle, Signals};

const STOP_SIGNALS: [c_int; 3] = [SIGUSR1, SIGTERM, SIGINT];

static IS_LISTENING: AtomicBool = AtomicBool::new(false);

/// Makes SIGUSR1, SIGTERM and SIGINT cancel `cancellation`. A second SIGINT kills at once.
pub fn install_stop_handlers(cancellation: &CancellationToken) -> Result<()> {
    let signal_thread = start_signal_thread()?;
    IS_LISTENING.store(true, Ordering::Relaxed);
    for signal in STOP_SIGNALS {
        // The signal thread may be scheduled late, and the next frame must see the request.
        signal_hook::flag::register_usize(signal, cancellation.signal_flag(), signal as usize)?;
        signal_thread.add_signal(signal)?;
    }
    Ok(())
}

/// Starts, once, the thread that removes this process's drafts before a signal kills it.
pub fn start_signal_thread() -> Result<Handle> {
    static HANDLE: LazyLock<std::io::Result<Handle>> = LazyLock::new(|| {
        // Handled, a file-size limit is an error from `write` instead of death.
        signal_hook::flag::register(SIGXFSZ, Arc::default())?;
        // `nohup` and a shell's background jobs rely on ignored signals staying ignored.
        let signals = Signals::new(
            STOP_SIGNALS
                .into_iter()
                .chain([SIGHUP])
                .filter(|&signal| !is_ignored(signal)),
        )?;
        let handle = signals.handle();
        std::thread::Builder::new()
            .name("signals".into())
            .spawn(|| handle_signals(signals))?;
        Ok(handle)
    });
    HANDLE
        .as_ref()
        .cloned()
        .map_err(|error| invalid_data!("cannot handle signals: {error}"))
}

fn handle_signals(mut signals: Signals) {
    let mut interrupt_count = 0;
    for signal in &mut signals {
        interrupt_count += usize::from(signal == SIGINT);
        let is_stop_request = IS_LISTENING.load(Ordering::Relaxed)
            && STOP_SIGNALS.contains(&signal)
            && interrupt_count < 2;
        if !is_stop_request {
            remove_temporary_files_before(|| {
                let _ = signal_hook::low_level::emulate_default_handler(signal);
            });
        }
    }
}

#[expect(unsafe_code, reason = "a foreign interface")]
fn is_ignored(signal: c_int) -> bool {
    // SAFETY: all zeros are a valid `sigaction`, and without a new action the call only fills in
    // the current one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}
