-- The functions written in C. Each is described where it is defined, in ext/.

-- Roles and names

CREATE FUNCTION pgtrickle_internal.run_as(role oid, settings jsonb, sql text) RETURNS text
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'pgt_run_as';
CREATE FUNCTION pgtrickle_internal.saved_settings() RETURNS text[]
LANGUAGE c IMMUTABLE AS 'MODULE_PATHNAME', 'pgt_saved_settings';
CREATE FUNCTION pgtrickle_internal.find_stream_table(caller pgtrickle_internal.caller, name text, owned boolean, missing_ok boolean)
RETURNS oid LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'pgt_find_stream_table';
CREATE FUNCTION pgtrickle_internal.place_for(caller pgtrickle_internal.caller, name text, OUT namespace oid, OUT relname text)
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'pgt_place_for';
CREATE FUNCTION pgtrickle_internal.display_name(caller pgtrickle_internal.caller, relid oid) RETURNS text
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'pgt_display_name';

-- Definitions

CREATE FUNCTION pgtrickle_internal.define_view(owner oid, search_path text, table_name text, query text) RETURNS oid
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'pgt_define_view';
CREATE FUNCTION pgtrickle_internal.tie_view(view_oid oid, relid oid) RETURNS void
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'pgt_tie_view';
CREATE FUNCTION pgtrickle_internal.define_side_table(spec jsonb, owner oid) RETURNS void
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'pgt_define_side_table';
CREATE FUNCTION pgtrickle_internal.lookup_index(relid oid, columns text[]) RETURNS oid
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'pgt_lookup_index';
CREATE FUNCTION pgtrickle_internal.choose_index_name(relid oid) RETURNS text
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'pgt_choose_index_name';

CREATE FUNCTION pgtrickle_internal.is_lookup_index_name(name name) RETURNS boolean
LANGUAGE c IMMUTABLE STRICT AS 'MODULE_PATHNAME', 'pgt_is_lookup_index_name';

CREATE FUNCTION pgtrickle_internal.has_lasting_hash(type oid) RETURNS boolean
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'pgt_has_lasting_hash';

CREATE FUNCTION pgtrickle_internal.store_label(relid oid, label text) RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'pgt_store_label';

CREATE FUNCTION pgtrickle_internal.lock_for_adoption(relid oid) RETURNS void
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'pgt_lock_for_adoption';

CREATE FUNCTION pgtrickle_internal.describe(role oid, settings jsonb, sql text)
RETURNS TABLE (name text, type oid, typmod integer, collid oid, eq_op oid, lt_op oid, hashable boolean)
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'pgt_describe';
CREATE FUNCTION pgtrickle_internal.walk_view(
    view_oid oid, owner oid, settings jsonb,
    OUT views oid[], OUT definitions text[], OUT relations oid[], OUT functions oid[], OUT types oid[],
    OUT uses_clock boolean, OUT unseen text, OUT reads jsonb)
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'pgt_walk_view';
CREATE FUNCTION pgtrickle_internal.require_current_plans(relids oid[]) RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'pgt_require_current_plans';
CREATE FUNCTION pgtrickle_internal.clear_frontier(relid oid) RETURNS boolean
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'pgt_clear_frontier';
CREATE FUNCTION pgtrickle_internal.delete_refresh_records(relid oid) RETURNS void
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'pgt_delete_refresh_records';

-- Stands for a call to a deterministic function that is labelled VOLATILE. SQL cannot call it. See ext/execute/stable_call.c.
CREATE FUNCTION pgtrickle_store.stable_call(internal) RETURNS internal
LANGUAGE c STABLE COST 100 AS 'MODULE_PATHNAME', 'pgt_stable_call';

-- Frozen rows

CREATE FUNCTION pgtrickle_store.frozen_clock() RETURNS timestamptz
LANGUAGE c STABLE PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'pgt_frozen_clock';
CREATE FUNCTION pgtrickle_internal.frozen_condition(relation oid, owner oid, settings jsonb, real_clock boolean) RETURNS text
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'pgt_frozen_condition';
CREATE FUNCTION pgtrickle_internal.frozen_where_renamed(view_oid oid, owner oid, settings jsonb, old name, new name) RETURNS text
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'pgt_frozen_where_renamed';
CREATE FUNCTION pgtrickle_internal.guard_frozen_row() RETURNS trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'pgt_guard_frozen_row';

-- Capture

CREATE FUNCTION pgtrickle_internal.capture() RETURNS trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'pgt_capture';
CREATE FUNCTION pgtrickle_internal.guard() RETURNS trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'pgt_guard';
CREATE FUNCTION pgtrickle_internal.leaves(relation oid, inherit boolean, columns text[])
RETURNS TABLE (source oid, attnums smallint[])
LANGUAGE c STABLE STRICT ROWS 1 AS 'MODULE_PATHNAME', 'pgt_leaves';
CREATE FUNCTION pgtrickle_internal.is_captured(source oid) RETURNS boolean
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'pgt_is_captured';
CREATE FUNCTION pgtrickle_internal.follow_hierarchy(relid oid) RETURNS void
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'pgt_follow_hierarchy';
CREATE FUNCTION pgtrickle_internal.lock_hierarchy(root oid) RETURNS void
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'pgt_lock_hierarchy';
CREATE FUNCTION pgtrickle_internal.add_to_sources(relid oid, inputs pgtrickle_internal.input[]) RETURNS void
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'pgt_add_to_sources';

CREATE FUNCTION pgtrickle_internal.notify_writers(source oid) RETURNS void
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'pgt_notify_writers';

CREATE FUNCTION pgtrickle_internal.discard_cached_plans() RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'pgt_discard_cached_plans';

CREATE FUNCTION pgtrickle_internal.switch_to_on_commit_at_commit(relid oid) RETURNS void
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'pgt_switch_to_on_commit_at_commit';

CREATE FUNCTION pgtrickle_internal.invalidated_by_transaction(relid oid) RETURNS boolean
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'pgt_invalidated_by_transaction';

CREATE FUNCTION pgtrickle_internal.clean_up_at_commit(relid oid) RETURNS void
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'pgt_clean_up_at_commit';

CREATE FUNCTION pgtrickle_internal.try_lock_exclusively(relid oid) RETURNS boolean
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'pgt_try_lock_exclusively';

CREATE FUNCTION pgtrickle_internal.is_committing() RETURNS boolean
LANGUAGE c AS 'MODULE_PATHNAME', 'pgt_is_committing';

CREATE FUNCTION pgtrickle_internal.stop_capture(source oid, wait boolean) RETURNS boolean
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'pgt_stop_capture';
CREATE FUNCTION pgtrickle_internal.invalidate(relid oid, reason text, stale_since timestamptz DEFAULT NULL) RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'pgt_invalidate';
CREATE FUNCTION pgtrickle_internal.invalidate_consumers(source oid, reason text) RETURNS void
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'pgt_invalidate_consumers';
CREATE FUNCTION pgtrickle_internal.pending(
    relid oid,
    OUT changes bigint, OUT bytes bigint, OUT oldest timestamptz,
    OUT sample_count bigint, OUT sample_at timestamptz[], OUT invalid text)
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'pgt_pending';
CREATE FUNCTION pgtrickle_internal.written_by_transaction(source oid) RETURNS boolean
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'pgt_written_by_transaction';

CREATE FUNCTION pgtrickle_internal.lock_together(relids oid[], exclusive boolean) RETURNS void
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'pgt_lock_together';

CREATE FUNCTION pgtrickle_internal.delete_consumed_changes() RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'pgt_delete_consumed_changes';
CREATE FUNCTION pgtrickle_internal.wake_worker() RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'pgt_wake_worker';
CREATE FUNCTION pgtrickle_internal.shared_memory_epoch() RETURNS timestamptz
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'pgt_shared_memory_epoch';

-- Refresh

CREATE FUNCTION pgtrickle_internal.lock_refresh(relid oid, wait boolean) RETURNS boolean
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'pgt_lock_refresh';
CREATE FUNCTION pgtrickle_internal.refresh(
    relid oid, mode text DEFAULT NULL, reason text DEFAULT NULL, predicted_ms float8 DEFAULT NULL,
    batch_size integer DEFAULT NULL, concurrency integer DEFAULT NULL, memory_kb integer DEFAULT NULL,
    OUT done_mode text, OUT done_reason text, OUT snapshot_at timestamptz, OUT history_id bigint,
    OUT unchanged_until timestamptz)
LANGUAGE c AS 'MODULE_PATHNAME', 'pgt_refresh';
CREATE FUNCTION pgtrickle_internal.refresh_with_upstream(relid oid) RETURNS void
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'pgt_refresh_with_upstream';
CREATE FUNCTION pgtrickle_internal.refresh_alone(relid oid) RETURNS void
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'pgt_refresh_alone';

CREATE FUNCTION pgtrickle_internal.lock_against_refreshes(relid oid) RETURNS void
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'pgt_lock_against_refreshes';

CREATE FUNCTION pgtrickle_internal.hold(relid oid) RETURNS void
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'pgt_hold';
CREATE FUNCTION pgtrickle_internal.pin(relids oid[]) RETURNS text
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'pgt_pin';
CREATE FUNCTION pgtrickle_internal.pin_behind(token text) RETURNS void
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'pgt_pin_behind';
CREATE FUNCTION pgtrickle_internal.trim_history(relid oid) RETURNS void
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'pgt_trim_history';

CREATE FUNCTION pgtrickle_internal.next_history_id(relid oid) RETURNS bigint
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'pgt_next_history_id';
