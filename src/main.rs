mod cli;

fn main() -> std::process::ExitCode {
    // Graphics drivers would write shader caches outside the run folder, and Mesa's device chooser
    // complains on a machine with no desktop. A user's own setting stands.
    for (name, value) in [
        ("MESA_SHADER_CACHE_DISABLE", "true"),
        ("__GL_SHADER_DISK_CACHE", "0"),
        ("NODEVICE_SELECT", "1"),
    ] {
        if std::env::var_os(name).is_none() {
            // SAFETY: no other thread has been started.
            unsafe { std::env::set_var(name, value) };
        }
    }
    cli::run()
}
