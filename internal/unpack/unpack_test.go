package unpack_test

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"
	"testing"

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
