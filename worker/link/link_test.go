package link

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// An error message is a user's text, and must not be able to end its line.
func TestReportStaysOneLine(t *testing.T) {
	var out strings.Builder
	New(nil, &out).Warn(Report{Message: "a\tb\npost\t0\t0\t{}", Hint: "c"})
	require.Equal(t, "warning\t"+`a\tb\npost\t0\t0\t{}`+"\t\tc\n", out.String())
}

func TestLabelsAreValidAndDistinct(t *testing.T) {
	require.Equal(t, "größe\n", Label("größe\n"))
	require.Equal(t, `gr\xf6\xdfe`, Label("gr\xf6\xdfe"))
}
