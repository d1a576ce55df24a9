package testenv

import (
	"bytes"
	"slices"
	"testing"
)

// An edit is a file's number, an operation, an offset of two bytes and a value.
const editSize, maxEdits = 5, 8

// FuzzEdits fuzzes check with damaged copies of seeds, each a list of files.
//
// Go minimizes every new input in a number of runs that is quadratic in its
// size, which for a whole file takes the full minute that it allows. So the
// input is not the files, but the number of a seed and a few edits to it.
func FuzzEdits(f *testing.F, seeds [][][]byte, check func(t *testing.T, files [][]byte)) {
	for i := range seeds {
		f.Add(uint8(i), []byte{})
		f.Add(uint8(i), []byte{0, 0, 0, 1, 0xff})
	}
	f.Fuzz(func(t *testing.T, seed uint8, edits []byte) {
		if len(edits) > editSize*maxEdits {
			t.Skip("too many edits")
		}
		files := slices.Clone(seeds[int(seed)%len(seeds)])
		for ; len(edits) >= editSize; edits = edits[editSize:] {
			file := &files[int(edits[0])%len(files)]
			*file = edit(*file, edits[1], int(edits[2])|int(edits[3])<<8, edits[4])
		}
		check(t, files)
	})
}

// edit returns a copy of b that is cut, shortened, lengthened or overwritten at off.
func edit(b []byte, op byte, off int, value byte) []byte {
	off %= len(b) + 1
	run := bytes.Repeat([]byte{value}, 1<<(op%4))
	after := b[min(off+len(run), len(b)):]
	switch op / 4 % 8 {
	case 5:
		after = b[off:]
	case 6:
		run = nil
	case 7:
		run, after = nil, nil
	}
	return slices.Concat(b[:off], run, after)
}
