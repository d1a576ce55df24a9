package atomicfile

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestWrite(t *testing.T) {
	failure := errors.New("disk full")
	for _, tt := range []struct {
		err  error
		want string
	}{{nil, "new"}, {failure, "old"}} {
		dir := t.TempDir()
		name := filepath.Join(dir, "out")
		if err := os.WriteFile(name, []byte("old"), 0o666); err != nil {
			t.Fatal(err)
		}
		err := Write(name, 0o666, func(f *os.File) error {
			if _, err := f.WriteString("new"); err != nil {
				return err
			}
			return tt.err
		})
		if !errors.Is(err, tt.err) {
			t.Errorf("Write = %v, want %v", err, tt.err)
		}
		if got, _ := os.ReadFile(name); string(got) != tt.want {
			t.Errorf("after Write = %v the file holds %q, want %q", err, got, tt.want)
		}
		if entries, _ := os.ReadDir(dir); len(entries) != 1 {
			t.Errorf("the directory holds %v, want only the output", entries)
		}
	}
}

func TestCreateReplacesNothing(t *testing.T) {
	dir := t.TempDir()
	name := filepath.Join(dir, "out")
	for text, want := range []error{nil, os.ErrExist} {
		err := Create(name, 0o666, func(f *os.File) error {
			_, err := f.Write([]byte{byte(text)})
			return err
		})
		got, _ := os.ReadFile(name)
		if entries, _ := os.ReadDir(dir); !errors.Is(err, want) || string(got) != "\x00" || len(entries) != 1 {
			t.Errorf("Create = %v, and leaves %q among %v; want %v and the first contents alone", err, got, entries, want)
		}
	}
}

func TestOnlyOutputFollowsLinks(t *testing.T) {
	dir := t.TempDir()
	target, link := filepath.Join(dir, "target"), filepath.Join(dir, "link")
	if err := errors.Join(os.WriteFile(target, nil, 0o666), os.Symlink(target, link)); err != nil {
		t.Fatal(err)
	}
	text := func(s string) func(*os.File) error {
		return func(f *os.File) error {
			_, err := f.WriteString(s)
			return err
		}
	}
	if err := errors.Join(Output(link, text("Output")), Write(link, 0o666, text("Write"))); err != nil {
		t.Fatal(err)
	}
	if got, _ := os.ReadFile(target); string(got) != "Output" {
		t.Errorf("the link's target holds %q, want %q", got, "Output")
	}
}
