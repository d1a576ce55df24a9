use std::collections::BTreeMap;

struct Tally<T>(BTreeMap<T, usize>);

impl<T: Ord> Extend<T> for Tally<T> {
    #[inline(never)]
    fn extend<I: IntoIterator<Item = T>>(&mut self, keys: I) {
        keys.into_iter().for_each(|key| *self.0.entry(key).or_default() += 1);
    }
}

#[inline(never)]
fn show(tally: &Tally<String>) {
    for (key, count) in &tally.0 {
        println!("{count} {key}");
    }
}

fn main() {
    let mut tally = Tally(BTreeMap::new());
    tally.extend(std::env::args());
    show(&tally);
}
