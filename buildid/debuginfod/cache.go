package debuginfod

import (
	"debug/elf"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/atomicfile"
)

// A cache is the directory of elfutils' client cache. It holds HEXID/debuginfo
// and HEXID/executable, where an empty file stands for a miss, and files that
// each give a setting in seconds.
type cache string

func findCache(dir string) (cache, error) {
	if dir != "" {
		return cache(dir), nil
	}
	home, err := os.UserHomeDir()
	if err == nil {
		old := filepath.Join(home, ".debuginfod_client_cache")
		if _, err := os.Stat(old); err == nil {
			return cache(old), nil
		}
	}
	base := os.Getenv("XDG_CACHE_HOME")
	if base == "" {
		if err != nil {
			return "", fmt.Errorf("no directory for the cache: %w", err)
		}
		base = filepath.Join(home, ".cache")
	}
	return cache(filepath.Join(base, "debuginfod_client")), nil
}

func (c cache) path(key fileKey) string { return filepath.Join(string(c), key.id.String(), key.kind) }

// open returns the cached file, or nil if there is no good one.
func (c cache) open(key fileKey) *os.File {
	if fi, err := os.Stat(c.path(key)); err != nil || !fi.Mode().IsRegular() {
		return nil
	}
	f, err := os.Open(c.path(key))
	if err != nil {
		return nil
	}
	if verify(f, key.id) != nil {
		f.Close()
		return nil
	}
	return f
}

// store puts what fill writes in the cache, unless fill fails.
func (c cache) store(key fileKey, fill func(*os.File) error) error {
	dir := filepath.Dir(c.path(key))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	err := atomicfile.Write(c.path(key), 0o600, fill)
	if err != nil {
		os.Remove(dir) // only if empty
	}
	return err
}

func (c cache) missedLately(key fileKey) bool {
	fi, err := os.Stat(c.path(key))
	return err == nil && fi.Size() == 0 && time.Since(fi.ModTime()).Abs() < c.setting("cache_miss_s", 10*time.Minute)
}

func (c cache) noteMiss(key fileKey) {
	if f := c.open(key); f != nil { // another process had more luck
		f.Close()
		return
	}
	_ = c.store(key, func(*os.File) error { return nil }) // failing costs only a request
}

func (c cache) setting(name string, unset time.Duration) time.Duration {
	text, _ := os.ReadFile(filepath.Join(string(c), name))
	n, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64)
	if err != nil {
		return unset
	}
	return time.Duration(min(n, 1<<32)) * time.Second
}

// clean removes the files that nobody has read for a while, if the last cleaning
// was long enough ago. It touches only entries of the kinds that store makes, and
// ignores errors.
func (c cache) clean() {
	const stampName = "cache_clean_interval_s" // its time is that of the last cleaning
	stamp := filepath.Join(string(c), stampName)
	fi, err := os.Stat(stamp)
	if err != nil {
		if os.MkdirAll(string(c), 0o700) == nil {
			_ = os.WriteFile(stamp, []byte("86400"), 0o666)
		}
		return
	}
	now := time.Now()
	if now.Sub(fi.ModTime()) < c.setting(stampName, 24*time.Hour) || os.Chtimes(stamp, now, now) != nil {
		return
	}
	maxAge := c.setting("max_unused_age_s", 7*24*time.Hour)
	entries, _ := os.ReadDir(string(c))
	for _, e := range entries {
		id, err := buildid.Parse(e.Name())
		if err != nil || !e.IsDir() {
			continue
		}
		for _, kind := range kinds {
			name := c.path(fileKey{id, kind})
			if used, ok := accessTime(name); ok && now.Sub(used) >= maxAge && os.Remove(name) == nil {
				os.Remove(filepath.Dir(name)) // only if empty
			}
		}
	}
}

// verify checks that r is an ELF file with the given ID. Linkers put the section
// headers last, so reading them shows that the file is whole.
func verify(r io.ReaderAt, want buildid.ID) (err error) {
	id, err := buildid.Read(r)
	if err != nil {
		return err
	}
	if !id.Matches(want) {
		return fmt.Errorf("file has build ID %q", id.String())
	}
	defer func() {
		if p := recover(); p != nil { // debug/elf does not promise to survive bad input
			err = fmt.Errorf("file is damaged: %v", p)
		}
	}()
	if _, err := elf.NewFile(r); err != nil {
		return fmt.Errorf("file is cut short or damaged: %w", err)
	}
	return nil
}
