fn main() -> std::process::ExitCode {
    waypost::run(waypost::skills::Registry::built_in())
}
