use std::collections::VecDeque;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// Moves as many bytes at each call as the next of `gulps` allows.
struct Trickle {
    bytes: VecDeque<u8>,
    gulps: VecDeque<usize>,
}

impl Trickle {
    fn gulp(&mut self) -> usize {
        self.gulps.rotate_left(1);
        self.gulps[0]
    }
}

impl Pipe for Trickle {
    fn write(&mut self, bytes: &[u8], lent: &[u8]) -> io::Result<usize> {
        let count = self.gulp().min(bytes.len() + lent.len());
        self.bytes.extend(bytes.iter().chain(lent).take(count));
        Ok(count)
    }

    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let count = self.gulp().min(into.len());
        io::Read::read(&mut self.bytes, &mut into[..count])
    }
}

fn gulps() -> impl Strategy<Value = VecDeque<usize>> {
    let gulps = prop::collection::vec_deque(prop_oneof![0..40usize, 0..90_000usize], 0..6);
    gulps.prop_map(|gulps| gulps.into_iter().chain([999]).collect())
}

fn payload(mark: u8, len: usize) -> Vec<u8> {
    (0..len).map(|index| mark ^ (index % 251) as u8).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn frames_survive_being_cut_anywhere(
        lengths in prop::collection::vec(prop_oneof![0..50usize, 0..2 * MOST_PAYLOAD], 1..5),
        gulps in gulps(),
        reads_in_place: bool,
    ) {
        let mut pipe = Trickle { bytes: VecDeque::new(), gulps };
        let (mut outlet, mut scratch) = (Outlet::default(), Vec::new());
        let frames: Vec<_> = (0..).zip(lengths).map(|(mark, len)| (mark, payload(mark, len))).collect();
        for (mark, payload) in &frames {
            let mut sent = None;
            while sent != Some(payload.len()) {
                outlet.resume(&mut pipe)?;
                let (header, len) = (&[*mark; _], payload.len());
                if len > MOST_PAYLOAD / 2 {
                    let from = sent.unwrap_or(0);
                    sent = outlet.lend(&mut pipe, header, &payload[from..])?.map(|n| from + n).or(sent);
                } else if outlet.send(&mut pipe, &mut scratch, header, len, |to| to.copy_from_slice(payload))? {
                    sent = Some(len);
                }
            }
        }
        outlet.say_farewell(&mut pipe)?;
        while !outlet.is_empty() {
            outlet.resume(&mut pipe)?;
        }

        let (mut inlet, mut spares, mut received) = (Inlet::default(), Spares::new(), Vec::new());
        let mut place = vec![0; 2 * MOST_PAYLOAD];
        while !inlet.has_farewell {
            if let Some(Piece { header, payload }) = inlet.peek() {
                received.extend(header.map(|header| (header[0], Vec::new())));
                received.last_mut().unwrap().1.extend(payload);
                inlet.consume(&mut spares);
            } else if reads_in_place && inlet.is_amid_frame() {
                let count = inlet.read_into(&mut pipe, &mut place)?;
                received.last_mut().unwrap().1.extend(&place[..count]);
            } else {
                inlet.refill(&mut pipe, &mut spares)?;
            }
        }
        prop_assert!(received == frames);
        prop_assert_eq!(spares.len(), 1);
    }

    #[test]
    fn garbage_is_read_or_refused_within_one_buffer(
        words in prop::collection::vec(
            prop_oneof![0..90u32, (0..90u32).prop_map(|len| len | LONG), Just(FAREWELL), any::<u32>()],
            0..200,
        ),
        gulps in gulps(),
    ) {
        let bytes: VecDeque<_> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        let (total, mut shown) = (bytes.len(), 0);
        let mut pipe = Trickle { bytes, gulps };
        let (mut inlet, mut spares) = (Inlet::default(), Spares::new());
        while !inlet.is_garbled() {
            inlet.refill(&mut pipe, &mut spares)?;
            match inlet.peek() {
                Some(piece) => {
                    shown += piece.payload.len() + piece.header.map_or(0, |_| PREFIX);
                    inlet.consume(&mut spares);
                }
                None if pipe.bytes.is_empty() => break,
                None => {}
            }
        }
        prop_assert!(shown <= total);
        prop_assert!(inlet.buffer.len() + spares.concat().len() <= INLET_CAPACITY);
    }
}
