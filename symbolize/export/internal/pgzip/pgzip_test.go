package pgzip

import (
	"bytes"
	"compress/gzip"
	"io"
	"slices"
	"testing"
)

func TestStandardReaderGetsTheInputBack(t *testing.T) {
	for _, size := range []int{0, 1, blockSize, blockSize + 1, (maxBlocks+2)*blockSize + 7} {
		want := bytes.Repeat([]byte("abcdefg"), size/7+1)[:size]
		var packed bytes.Buffer
		z := NewWriter(&packed)
		for part := range slices.Chunk(want, 100001) {
			if _, err := z.Write(part); err != nil {
				t.Fatal(err)
			}
		}
		if err := z.Close(); err != nil {
			t.Fatal(err)
		}
		r, err := gzip.NewReader(&packed)
		if err != nil {
			t.Fatal(err)
		}
		r.Multistream(false)
		if got, err := io.ReadAll(r); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%d bytes come back as %d, with error %v", size, len(got), err)
		}
	}
}
