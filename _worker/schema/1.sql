-- Version 1. A released file never changes; the next version is a new one.

-- The same for each way of writing one URL.
CREATE FUNCTION parrot_repository(url text) RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN url ~ '^(file://)?/'
        THEN regexp_replace(url, '^file://|/+$', '', 'g')
        ELSE regexp_replace(lower(url), '(\.git)?/*$', '')
    END
$$;

CREATE TABLE failure_reports (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,

    -- What is reported.
    repo_url text NOT NULL
        CONSTRAINT repo_url_has_a_sane_length CHECK (length(repo_url) BETWEEN 1 AND 500)
        CONSTRAINT repo_url_holds_no_credential
            CHECK (repo_url !~* '^(https?://[^/]*@|[a-z+]+://[^/]*:[^/]*@|[a-z+]+://.*\?)'),
    ref text NOT NULL DEFAULT '' CHECK (length(ref) <= 250),
    commit_sha text CHECK (commit_sha ~ '^[0-9a-f]{40}([0-9a-f]{24})?$'),
    pr integer CHECK (pr > 0),
    charm_path text NOT NULL DEFAULT '' CHECK (length(charm_path) <= 250),
    note text NOT NULL DEFAULT '' CHECK (length(note) <= 4000),

    repository text GENERATED ALWAYS AS (parrot_repository(repo_url)) STORED,

    -- What became of it.
    status text NOT NULL DEFAULT 'open' CHECK (
        status IN ('open', 'claimed', 'resolved', 'already_fixed', 'agent_failed', 'infra_failed')
    ),
    attempts integer NOT NULL DEFAULT 0,
    retry_at timestamptz,
    head_sha text,
    same_as bigint REFERENCES failure_reports ON DELETE CASCADE,
    failure text NOT NULL DEFAULT '',
    summary text NOT NULL DEFAULT '',
    pr_url text,
    result jsonb,
    llm_calls bigint NOT NULL DEFAULT 0,
    tokens bigint NOT NULL DEFAULT 0,
    seconds double precision NOT NULL DEFAULT 0,
    log text NOT NULL DEFAULT '',
    created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now(),

    -- The workers' own.
    output bytea,
    is_undelivered boolean NOT NULL DEFAULT false,
    worker_id bigint,

    CONSTRAINT a_commit_is_queued_once UNIQUE (repository, commit_sha, charm_path),
    CONSTRAINT a_commit_is_healed_once UNIQUE (repository, head_sha, charm_path)
);

CREATE INDEX ON failure_reports (same_as) WHERE same_as IS NOT NULL;

-- Without these, each claim would read every waiting job: the first until the table has been
-- analysed after a sweep, and the second always.
ALTER FUNCTION procrastinate_fetch_job_v2 SET enable_sort = off;
CREATE INDEX ON procrastinate_jobs (worker_id) WHERE worker_id IS NOT NULL;

CREATE FUNCTION parrot_fill_in_report() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.ref := coalesce(NEW.ref, '');
    NEW.charm_path := coalesce(NEW.charm_path, '');
    NEW.note := coalesce(NEW.note, '');
    NEW.commit_sha := nullif(lower(NEW.commit_sha), '');
    RETURN NEW;
END;
$$;

CREATE TRIGGER null_and_empty_mean_not_given BEFORE INSERT ON failure_reports
FOR EACH ROW EXECUTE FUNCTION parrot_fill_in_report();

-- With its owner's rights, so that another system needs none but INSERT on the table.
CREATE FUNCTION parrot_defer_report() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
BEGIN
    PERFORM procrastinate_defer_jobs_v1(ARRAY[
        ROW('parrot', 'heal', 0, NULL, NULL, jsonb_build_object('report', NEW.id), NEW.retry_at)
    ]::procrastinate_job_to_defer_v1[]);
    RETURN NULL;
END;
$$;

CREATE TRIGGER a_report_that_waits_has_a_job AFTER INSERT OR UPDATE OF status ON failure_reports
FOR EACH ROW WHEN (NEW.same_as IS NULL AND (NEW.status = 'open' OR NEW.retry_at IS NOT NULL))
EXECUTE FUNCTION parrot_defer_report();

CREATE FUNCTION parrot_update_duplicates() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE failure_reports
    SET status = NEW.status, failure = NEW.failure, summary = NEW.summary, pr_url = NEW.pr_url,
        result = NEW.result, updated_at = now()
    WHERE same_as = NEW.id;
    RETURN NULL;
END;
$$;

CREATE TRIGGER a_duplicate_follows_its_original AFTER UPDATE OF status ON failure_reports
FOR EACH ROW EXECUTE FUNCTION parrot_update_duplicates();
