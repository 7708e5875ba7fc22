//! The crate that from_rustc.py compiles.

pub fn primes_below(limit: usize) -> Vec<usize> {
    let mut composite = vec![false; limit];
    let mut primes = Vec::new();
    for candidate in 2..limit {
        if !composite[candidate] {
            primes.push(candidate);
            (candidate * candidate..limit).step_by(candidate).for_each(|multiple| composite[multiple] = true);
        }
    }
    primes
}

#[no_mangle]
pub extern "C" fn print_primes(limit: usize) {
    let primes = primes_below(limit);
    println!("{} primes below {limit}, the last being {}", primes.len(), primes[primes.len() - 1]);
}
