-- Exactly these privileges, whatever defaults the installing role has set.
DO $$
DECLARE
    grantee regrole;
BEGIN
    FOR grantee IN SELECT DISTINCT a.grantee FROM pg_default_acl, aclexplode(defaclacl) a
                   WHERE a.grantee NOT IN (0, (SELECT oid FROM pg_roles WHERE rolname = current_user)) LOOP
        EXECUTE format('REVOKE ALL ON SCHEMA pgtrickle, pgtrickle_store, pgtrickle_internal FROM %1$s;
                        REVOKE ALL ON ALL TABLES IN SCHEMA pgtrickle, pgtrickle_internal FROM %1$s;
                        REVOKE ALL ON ALL SEQUENCES IN SCHEMA pgtrickle_internal FROM %1$s;
                        REVOKE ALL ON ALL FUNCTIONS IN SCHEMA pgtrickle_internal FROM %1$s', grantee);
    END LOOP;
END $$;
REVOKE ALL ON SCHEMA pgtrickle, pgtrickle_store, pgtrickle_internal FROM PUBLIC;
REVOKE ALL ON ALL TABLES IN SCHEMA pgtrickle, pgtrickle_internal FROM PUBLIC;
REVOKE ALL ON ALL SEQUENCES IN SCHEMA pgtrickle_internal FROM PUBLIC;
REVOKE ALL ON ALL FUNCTIONS IN SCHEMA pgtrickle_internal FROM PUBLIC;

GRANT USAGE ON SCHEMA pgtrickle, pgtrickle_store TO PUBLIC;
GRANT SELECT ON ALL TABLES IN SCHEMA pgtrickle TO PUBLIC;
GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA pgtrickle, pgtrickle_store TO PUBLIC;
