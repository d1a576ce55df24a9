package console

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestProgress(t *testing.T) {
	for screen, want := range map[Screen]string{
		{}:          "p: warning: careful\n",
		{Width: 12}: "p: warning: careful\n",
		{Width: 12, Cursor: true, Color: true}: "\r\x1b[Kp: shown\r\x1b[Kp: mu… long" +
			"\r\x1b[Kp: \x1b[33mwarning:\x1b[m careful\n",
	} {
		synctest.Test(t, func(t *testing.T) {
			var out strings.Builder
			c := New("p", &out)
			c.screen = screen
			time.Sleep(999 * time.Millisecond)
			c.Progressf("too early")
			time.Sleep(time.Millisecond)
			c.Progressf("shown")
			c.Progressf("too soon")
			time.Sleep(time.Second)
			c.Progressf("much too long")
			c.Warnf("careful")
			c.Warnf("careful")
			c.EndProgress()
			if out.String() != want {
				t.Errorf("on %+v: got %q, want %q", screen, &out, want)
			}
		})
	}
}

func TestQuietKeepsErrors(t *testing.T) {
	var out strings.Builder
	c := New("p", &out)
	c.Quiet = true
	c.Warnf("w")
	c.Notef("n")
	c.Detailf("d")
	c.Error(errors.Join(errors.New("a\nname"), fmt.Errorf("%w and %w", errors.New("b"), errors.New("c"))))
	if want := "p: error: a\\x0aname\np: error: b and c\n"; out.String() != want {
		t.Errorf("got %q, want %q", &out, want)
	}
}
