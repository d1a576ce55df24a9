// Package console writes what a command has to say besides its result:
// warnings, errors and progress.
package console

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/perfsym/perfsym/internal/causes"
	"github.com/perfsym/perfsym/internal/escape"
)

const (
	progressDelay    = time.Second
	progressInterval = 100 * time.Millisecond
	eraseLine        = "\r\x1b[K"
)

// A Console writes messages, each on one line and with control characters
// escaped. It is safe for many goroutines once its fields are set.
type Console struct {
	Quiet bool // write only errors and announcements

	program string
	w       io.Writer
	screen  Screen

	mu           sync.Mutex
	nextProgress time.Time
	showing      bool // a progress line is on the screen
	warned       causes.Counter[string]
}

// New returns a console that writes to w, which is usually standard error, and
// starts each message with the name of the program.
func New(program string, w io.Writer) *Console {
	return &Console{
		program:      program,
		w:            w,
		screen:       ScreenOf(w),
		nextProgress: time.Now().Add(progressDelay),
	}
}

// Interactive reports whether the console is a terminal.
func (c *Console) Interactive() bool { return c.screen.Width > 0 }

// Error writes an error. One that joins several takes a line for each.
func (c *Console) Error(err error) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		var texts []string
		for _, e := range joined.Unwrap() {
			texts = append(texts, e.Error())
		}
		if strings.Join(texts, "\n") == err.Error() {
			for _, e := range joined.Unwrap() {
				c.Error(e)
			}
			return
		}
	}
	c.line(c.program+": "+c.screen.Paint(Red, "error:")+" ", err.Error())
}

// Warnf writes a warning, unless it has written the same before. Of many with one
// cause it writes the first few, and leaves the rest to EndWarnings.
func (c *Console) Warnf(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	c.mu.Lock()
	show := c.warned.Add(text, text)
	c.mu.Unlock()
	if show {
		c.warning(text)
	}
}

// EndWarnings says how many warnings of each cause were not written.
func (c *Console) EndWarnings() {
	var texts []string
	c.mu.Lock()
	c.warned.Flush(func(example string, n int) { texts = append(texts, example+causes.More(n)) })
	c.mu.Unlock()
	for _, text := range texts {
		c.warning(text)
	}
}

func (c *Console) warning(text string) {
	if !c.Quiet {
		c.line(c.program+": "+c.screen.Paint(Yellow, "warning:")+" ", text)
	}
}

// Notef writes a message that is not about trouble.
func (c *Console) Notef(format string, args ...any) {
	if !c.Quiet {
		c.Announcef(format, args...)
	}
}

// Announcef writes a note that the user needs even from a quiet console.
func (c *Console) Announcef(format string, args ...any) {
	c.line(c.program+": ", fmt.Sprintf(format, args...))
}

// Detailf writes an indented line that belongs to the last note.
func (c *Console) Detailf(format string, args ...any) {
	if !c.Quiet {
		c.line("  ", fmt.Sprintf(format, args...))
	}
}

func (c *Console) line(prefix, text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.erase()
	fmt.Fprintf(c.w, "%s%s\n", prefix, escape.String(WithFlags(text)))
}

// Progressf shows a line that the next message replaces. It does so only on a
// terminal, from a second after the console was made, and a few times a second.
func (c *Console) Progressf(format string, args ...any) {
	if c.Quiet || !c.screen.Cursor {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	if now.Before(c.nextProgress) {
		return
	}
	c.nextProgress, c.showing = now.Add(progressInterval), true
	text := c.program + ": " + escape.String(fmt.Sprintf(format, args...))
	fmt.Fprint(c.w, eraseLine+Shorten(text, c.screen.Width-1))
}

// EndProgress removes the progress line, if there is one.
func (c *Console) EndProgress() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.erase()
}

func (c *Console) erase() {
	if c.showing {
		fmt.Fprint(c.w, eraseLine)
		c.showing = false
	}
}
