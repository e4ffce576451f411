package analysis

// A functionGroup is a group of an extension's functions that depend only on their arguments and on one setting at most.
type functionGroup struct {
	names   patterns
	setting Setting
}

// knownFunctions holds, by extension, the functions that are labelled more cautiously than they need be.
var knownFunctions = map[string][]functionGroup{
	"unaccent": {{names: patterns{"unaccent"}}},
	"intagg":   {{names: patterns{"int_agg_*"}}},
	"xml2":     {{names: patterns{"xml_valid"}}},
	"hll": {{names: patterns{
		"hll_add_trans?", "hll_union_trans", "hll_union_internal", "hll_pack", "hll_*card_unpacked", "hll_serialize", "hll_deserialize",
	}}},
	"pg_trgm": {
		{patterns{"similarity_op", "show_limit"}, Setting{"pg_trgm.similarity_threshold", "0.3"}},
		{patterns{"word_similarity_*op"}, Setting{"pg_trgm.word_similarity_threshold", "0.6"}},
		{patterns{"strict_word_similarity_*op"}, Setting{"pg_trgm.strict_word_similarity_threshold", "0.5"}},
	},
	"postgis": {{names: patterns{"st_asgeojson", "st_symmetricdifference", "st_clusterkmeans", "pgis_geometry_*fn"}}},
}

// trustedLabels holds the extensions whose IMMUTABLE functions are not looked into. Some of those
// of PostGIS read spatial_ref_sys, which it treats as constant, as its indexes on expressions do.
var trustedLabels = patterns{"postgis", "postgis_raster", "postgis_sfcgal", "vector"}

func wellKnown(f *Function) (functionGroup, bool) {
	for _, k := range knownFunctions[f.Extension] {
		if k.names.match(f.Name) {
			return k, true
		}
	}
	return functionGroup{}, f.Label == Immutable && trustedLabels.match(f.Extension)
}
