// Package compiler turns a defining query into the plan that maintains it.
//
// It works in three passes:
//
//   - translate_*.go turn the parse tree into a graph of operators (node.go).
//   - prune, in node.go, drops the columns that nothing reads.
//   - builder.go asks each operator, one to an op_*.go file, for the steps that
//     derive its changes from its inputs' changes.
//
// A change is a row with a weight: the number of copies gained, or lost.
//
// Every column has a name of its own in the whole plan: c1, c2 and so on. So an
// expression is fixed text that means the same wherever its columns are in
// scope, and operators compose by nesting subqueries, which PostgreSQL's planner
// flattens again. No name that a user chose can collide with one of ours.
package compiler
