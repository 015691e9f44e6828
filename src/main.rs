// A call makes hundreds of small allocations, on which the C library spends a sixth of its time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    waypost::run(waypost::skills::Registry::built_in())
}
