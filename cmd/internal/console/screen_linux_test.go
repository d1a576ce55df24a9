package console

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/perfsym/perfsym/internal/testenv"
)

func TestScreenOf(t *testing.T) {
	pty, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		testenv.Missing(t, "no pseudo-terminal: %v", err)
	}
	defer pty.Close()
	if err := unix.IoctlSetWinsize(int(pty.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Row: 30, Col: 100}); err != nil {
		t.Fatal(err)
	}
	r, pipe, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	defer pipe.Close()

	for _, test := range []struct {
		file          *os.File
		term, noColor string
		want          Screen
	}{
		{pty, "xterm", "", Screen{100, 30, true, true}},
		{pty, "xterm", "1", Screen{100, 30, true, false}},
		{pty, "dumb", "", Screen{100, 30, false, false}},
		{pipe, "xterm", "", Screen{}},
	} {
		t.Setenv("TERM", test.term)
		t.Setenv("NO_COLOR", test.noColor)
		if got := ScreenOf(test.file); got != test.want {
			t.Errorf("%s with TERM=%s NO_COLOR=%s: got %+v, want %+v", test.file.Name(), test.term, test.noColor, got, test.want)
		}
	}
}
