package examples

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// text returns the files that match the patterns, with each run of white space
// made one space.
func text(t *testing.T, patterns ...string) string {
	t.Helper()
	var words []string
	for _, pattern := range patterns {
		names, _ := filepath.Glob(pattern)
		for _, name := range names {
			data, err := os.ReadFile(name)
			if err != nil {
				t.Fatal(err)
			}
			words = append(words, strings.Fields(string(data))...)
		}
	}
	return strings.Join(words, " ")
}

func TestGuideQuotesCompiledCode(t *testing.T) {
	code := text(t, "*/main.go", "../symbolize/example*_test.go", "../symbolize/*/example_test.go")
	blocks := regexp.MustCompile("```go (.*?) ```").FindAllStringSubmatch(text(t, "../docs/library.md", "../docs/agents.md"), -1)
	if len(blocks) == 0 {
		t.Fatal("docs/library.md has no Go code")
	}
	for _, block := range blocks {
		if !strings.Contains(code, block[1]) {
			t.Errorf("no example has this code of the docs:\n%s", block[1])
		}
	}
}
