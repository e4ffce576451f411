package analysis

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestConstantTimeThatDependsOnSettings(t *testing.T) {
	for trait, depends := range map[Trait]bool{
		{timeLiteral, "2020-01-02"}: false, {timeLiteral, "09:30"}: false, {timeLiteral, "01/02/2020"}: true,
		{zonedLiteral, "infinity"}: false, {zonedLiteral, "2020-01-02 00:00:00+00"}: false,
		{zonedLiteral, "2020-01-02"}: true, {zonedLiteral, "2020-01-02 09:30"}: true, {zonedLiteral, "2020-01-02 09:30 IST"}: true,
	} {
		verdict := Judge(&Facts{Units: []CodeUnit{{Kind: QueryUnit, Traits: []Trait{trait}}}}, nil)
		require.Equal(t, depends, verdict.TimeLiterals, trait)
	}
}
