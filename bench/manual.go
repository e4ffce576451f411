package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/pg-trickle/pg_trickle/regress/harness"
)

// results holds the Markdown that the running part has printed.
var results strings.Builder

func printf(format string, args ...any) {
	fmt.Printf(format, args...)
	fmt.Fprintf(&results, format, args...)
}

func docs(name string) string { return filepath.Join(harness.Checkout(), "docs", name) }

// publish replaces what stands between the part's two markers in the manual.
func (b *bench) publish(part string) {
	page, err := os.ReadFile(docs("PERFORMANCE.md"))
	require.NoError(b, err)
	start, end := "<!-- "+part+" -->\n", "<!-- end -->\n"
	before, rest, _ := strings.Cut(string(page), start)
	_, after, found := strings.Cut(rest, end)
	require.True(b, found, "PERFORMANCE.md has no place for %s", part)
	require.NoError(b, os.WriteFile(docs("PERFORMANCE.md"), []byte(before+start+results.String()+end+after), 0o644))
}
