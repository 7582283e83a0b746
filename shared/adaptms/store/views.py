"""The views that people query: see docs/sql.md. They are kept in the file, and so in a backup."""

_VIEWS_OF_THE_LEDGER = {
    # Entries that have not been erased, each with its whole body.
    "entries": """
        SELECT seq, recorded_at, actor, kind, sample_id, task, body FROM ledger WHERE body != 'null'
        UNION ALL
        SELECT seq, recorded_at, actor, kind, sample_id, task, (
            SELECT string_agg(p.body, '' ORDER BY start) FROM pieces p WHERE p.seq = ledger.seq
        ) FROM ledger WHERE body = 'null'
    """,
    # The entry that stands, of each kind, for each sample and task.
    "standing": """
        SELECT kind, sample_id, task, max(seq) AS seq FROM ledger GROUP BY kind, sample_id, task
    """,
}

DOCUMENTED = {
    "metadata": """
        SELECT sample_id, unnest(map_keys(fields)) AS field, unnest(map_values(fields)) AS value
        FROM (
            SELECT sample_id, (body->'metadata')::MAP(VARCHAR, VARCHAR) AS fields
            FROM entries SEMI JOIN standing USING (kind, sample_id, seq) WHERE kind = 'metadata'
        )
    """,
    "samples": """
        WITH subjects AS (
            SELECT sample_id, value AS subject FROM metadata WHERE field = 'subject'
        ), withdrawals AS (
            SELECT unnest(body->>'$.samples[*]') AS sample_id,
                json_array_length(body, 'subjects') > 0 AS of_subject
            FROM entries WHERE kind = 'withdrawn'
        ), runs AS (
            FROM entries SEMI JOIN standing USING (kind, sample_id, seq) WHERE kind = 'measurement'
        )
        SELECT sample_id, subject, body->>'quantity' AS quantity,
            (body->>'depth')::INTEGER AS depth, (body->>'revision')::INTEGER AS revision,
            body->>'$.source.name' AS source,
            sample_id IN (SELECT sample_id FROM withdrawals) OR coalesce(lower(subject) IN (
                SELECT lower(subject) FROM withdrawals JOIN subjects USING (sample_id)
                WHERE of_subject
            ), false) AS withdrawn,
            recorded_at::TIMESTAMP AS stored_at, seq
        FROM runs LEFT JOIN subjects USING (sample_id)
    """,
    "proteins": """
        WITH names AS (
            SELECT seq, unnest(names) AS protein, generate_subscripts(names, 1) AS place
            FROM (SELECT seq, body->>'$.names[*]' AS names FROM entries WHERE kind = 'proteins')
        ), genes AS (
            SELECT unnest(map_keys(genes)) AS protein, unnest(map_values(genes)) AS gene FROM (
                SELECT (body->'genes')::MAP(VARCHAR, VARCHAR) AS genes
                FROM entries WHERE kind = 'proteins'
            )
        )
        SELECT protein, gene, (row_number() OVER (ORDER BY seq, place) - 1)::INTEGER AS number
        FROM names LEFT JOIN genes USING (protein)
    """,
    "intensities": """
        SELECT sample_id, protein, gene, intensity FROM (
            SELECT sample_id, unnest(proteins) AS number, unnest(intensities) AS intensity
            FROM measured JOIN standing USING (seq) WHERE kind = 'measurement'
        ) JOIN proteins USING (number)
    """,
    "tasks": """
        SELECT task, body->>'$.task.label' AS label, body->>'$.task.classes[*]' AS classes,
            body->'task' AS definition, body->'policy' AS policy,
            seq < coalesce((
                SELECT s.seq FROM standing s WHERE kind = 'task_removed' AND s.task = e.task
            ), 0) AS removed,
            recorded_at::TIMESTAMP AS defined_at, seq
        FROM entries e SEMI JOIN standing USING (kind, task, seq) WHERE kind = 'task'
    """,
    "decisions": """
        SELECT task, kind AS decision, body->>'model_id' AS model_id, body->>'reason' AS reason,
            actor, recorded_at::TIMESTAMP AS decided_at, seq
        FROM entries WHERE kind IN (
            'promoted', 'proposed', 'blocked', 'rolled_back', 'hold_lifted', 'rebuilt', 'retired',
            'refresh_failed', 'rejected'
        )
    """,
    "models": """
        WITH built AS (
            SELECT task, body->>'model_id' AS model_id, body->'summary' AS summary, recorded_at, seq
            FROM entries WHERE kind = 'model'
            QUALIFY seq = min(seq) OVER (PARTITION BY task, body->>'model_id')
        ), active AS (
            SELECT task, arg_max_null(model_id, seq) AS active_id FROM decisions
            WHERE decision IN ('promoted', 'rolled_back', 'rebuilt', 'retired')
                AND task IN (SELECT task FROM tasks WHERE NOT removed)
            GROUP BY task
        )
        SELECT task, (row_number() OVER (PARTITION BY task ORDER BY seq))::INTEGER AS version,
            model_id, model_id IS NOT DISTINCT FROM active_id AS in_use,
            (summary->>'samples')::INTEGER AS samples, (summary->>'subjects')::INTEGER AS subjects,
            summary->>'feature_list' AS feature_list, summary,
            recorded_at::TIMESTAMP AS built_at, seq
        FROM built LEFT JOIN active USING (task)
    """,
    "feature_lists": """
        SELECT task, version, model_id, rank, feature->>'protein' AS protein,
            nullif(feature->>'gene', '') AS gene, (feature->>'stability')::DOUBLE AS stability
        FROM (
            SELECT task, version, model_id, unnest(features) AS feature,
                generate_subscripts(features, 1) AS rank
            FROM (SELECT *, summary->'$.features[*]' AS features FROM models)
        )
    """,
    "releases": """
        SELECT body->>'result_id' AS result_id, sample_id, task, kind = 'amended' AS amendment,
            body->>'reason' AS reason, actor, recorded_at::TIMESTAMP AS released_at, seq
        FROM ledger WHERE kind IN ('released', 'amended') AND body IS NOT NULL
    """,
    "results": """
        SELECT body->>'result_id' AS result_id, l.sample_id, l.task,
            body->>'model_id' AS model_id, body->>'status' AS status, body->>'call' AS call,
            (body->'probabilities')::MAP(VARCHAR, DOUBLE) AS probabilities,
            body->>'why' AS why, body->>'supersedes' AS supersedes, l.seq = s.seq AS latest,
            coalesce((body->>'result_id') = signed, l.seq = s.seq) AS stands,
            recorded_at::TIMESTAMP AS issued_at, l.seq,
            (body->>'$.estimate.value')::DOUBLE AS estimate,
            (body->>'$.estimate.low')::DOUBLE AS low, (body->>'$.estimate.high')::DOUBLE AS high
        FROM ledger l JOIN standing s USING (kind, sample_id, task) LEFT JOIN (
            SELECT sample_id, task, arg_max(result_id, seq) AS signed FROM releases GROUP BY ALL
        ) USING (sample_id, task)
        WHERE kind = 'result' AND body IS NOT NULL
    """,
}

VIEWS = _VIEWS_OF_THE_LEDGER | DOCUMENTED
