package unpack_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/internal/unpack"
)

var text = strings.Repeat("some bytes of a module\n", 1000)

func packed(t *testing.T, tool string, flags ...string) []byte {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "in"), []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	return []byte(testenv.Run(t, dir, testenv.Tool(t, tool), append(flags, "-c", "in")...))
}

func TestAll(t *testing.T) {
	// The flags are those with which the kernel's build packs modules.
	for tool, flags := range map[string][]string{"gzip": {"-n"}, "xz": {"--check=crc32", "--lzma2=dict=1MiB"}, "zstd": {"-q"}} {
		t.Run(tool, func(t *testing.T) {
			data := packed(t, tool, flags...)
			size := int64(len(text))
			if got, ok, err := unpack.All(bytes.NewReader(data), size); string(got) != text || !ok || err != nil {
				t.Errorf("got %d bytes, %v, %v", len(got), ok, err)
			}
			if _, _, err := unpack.All(bytes.NewReader(data), size-1); err == nil || !strings.Contains(err.Error(), "more than") {
				t.Errorf("above the limit: %v", err)
			}
			for _, n := range []int{6, 13, len(data) / 2} {
				if got, _, err := unpack.All(bytes.NewReader(data[:n]), size); err == nil {
					t.Errorf("cut to %d bytes, it gives %d and no error", n, len(got))
				}
			}
		})
	}
	if got, ok, err := unpack.All(strings.NewReader(text), 1); got != nil || ok || err != nil {
		t.Errorf("plain text gives %d bytes, %v, %v", len(got), ok, err)
	}
}

func TestHugeDictionaryIsRefused(t *testing.T) {
	data := packed(t, "xz", "-T1")
	header := data[12:][:4*int(data[12])]
	header[4] = 40 // 4 GiB
	binary.LittleEndian.PutUint32(data[12+len(header):], crc32.ChecksumIEEE(header))
	if _, _, err := unpack.All(bytes.NewReader(data), 1<<20); err == nil || !strings.Contains(err.Error(), "dictionary") {
		t.Errorf("got %v", err)
	}
}

func TestCutXZIsNeverTheEnd(t *testing.T) {
	data := packed(t, "xz", "-0", "--block-size=10000") // three blocks
	if got, _, err := unpack.All(bytes.NewReader(slices.Concat(data, make([]byte, 4), data)), 1<<20); string(got) != text+text || err != nil {
		t.Errorf("two streams with padding give %d bytes, %v", len(got), err)
	}
	for n := 6; n < len(data); n++ {
		if got, _, err := unpack.All(bytes.NewReader(data[:n]), 1<<20); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("cut to %d of %d bytes, it gives %d and error %v", n, len(data), len(got), err)
		}
	}
}

func TestSkippableFrameIsZstd(t *testing.T) {
	data := append([]byte("\x50\x2a\x4d\x18\x01\x00\x00\x00?"), packed(t, "zstd", "-q")...)
	if got, _, err := unpack.All(bytes.NewReader(data), 1<<20); string(got) != text || err != nil {
		t.Errorf("got %d bytes, %v", len(got), err)
	}
}

func TestFailureOfSourceIsNotDamage(t *testing.T) {
	broken := fmt.Errorf("fetching: %w", io.EOF)
	for _, tool := range []string{"gzip", "xz", "zstd"} {
		data := packed(t, tool, "-q")
		for _, n := range []int{7, len(data) / 2, len(data)} {
			_, _, err := unpack.All(io.MultiReader(bytes.NewReader(data[:n]), iotest.ErrReader(broken)), 1<<20)
			if _, damage := errors.AsType[*unpack.Error](err); damage || !errors.Is(err, broken) {
				t.Errorf("%s, failing after %d bytes: %v", tool, n, err)
			}
		}
	}
}
