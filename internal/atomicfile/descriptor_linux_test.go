package atomicfile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func TestOutputToOpenFileAddsToIt(t *testing.T) {
	dir := t.TempDir()
	name, link := filepath.Join(dir, "log"), filepath.Join(dir, "link")
	log, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	say := func(text string) func(*os.File) error {
		return func(f *os.File) error {
			_, err := f.WriteString(text)
			return err
		}
	}
	fd := fmt.Sprint("/dev/fd/", log.Fd())
	err = errors.Join(os.Symlink(fd, link), say("before ")(log), Output(fd, say("one ")), Output(link, say("two ")), say("after")(log))
	if got, _ := os.ReadFile(name); err != nil || string(got) != "before one two after" {
		t.Errorf("the log holds %q; error %v", got, err)
	}
	err = Output(name, say("new"))
	if got, _ := os.ReadFile(name); err != nil || string(got) != "new" {
		t.Errorf("by its own name, the log holds %q; error %v", got, err)
	}
}
