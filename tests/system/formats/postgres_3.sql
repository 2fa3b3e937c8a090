-- This copy of archive_3 was written by jobtopd 0.2.0+bad3bf7acd07, and never changes.
SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA jobtop;
CREATE SCHEMA jobtop_tables;
CREATE FUNCTION jobtop.decoded(bytes bytea) RETURNS text
    LANGUAGE plpgsql STABLE
    AS $$
  BEGIN
    RETURN convert_from(bytes, 'UTF8');
  EXCEPTION WHEN data_exception THEN
    RETURN encode(bytes, 'escape');
  END $$;
CREATE FUNCTION jobtop.text_of(bytes bytea) RETURNS text
    LANGUAGE sql STABLE
    AS $$
    SELECT CASE WHEN length(bytes) = 0 THEN NULL
      WHEN octet_length(encode(bytes, 'escape')) = length(bytes) THEN encode(bytes, 'escape')
      ELSE jobtop.decoded(bytes) END $$;
CREATE FUNCTION jobtop.time_of(seconds double precision) RETURNS timestamp with time zone
    LANGUAGE sql IMMUTABLE
    AS $$
    SELECT CASE WHEN seconds > 0 AND seconds < 1e11 THEN to_timestamp(seconds) END $$;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE jobtop_tables.clusters (
    id bigint NOT NULL,
    name bytea NOT NULL
);
CREATE TABLE jobtop_tables.runs (
    end_time double precision NOT NULL,
    job_id bytea NOT NULL,
    start_time double precision NOT NULL,
    cluster bigint NOT NULL,
    display_id bytea,
    array_id bytea,
    uid bigint,
    user_name bytea,
    user_group bytea,
    account bytea,
    queue bytea,
    fault bytea,
    state bigint,
    is_first bigint,
    cpus bigint,
    nodes bigint,
    eligible_time double precision,
    wall_seconds double precision,
    cpu_seconds double precision,
    memory_peak_bytes bigint,
    memory_limit_bytes bigint,
    feed_position bigint,
    digest bigint,
    gpus double precision,
    gpu_efficiency double precision,
    energy_joules double precision,
    gpu_energy_joules double precision,
    details bytea
)
PARTITION BY RANGE (end_time);
CREATE VIEW jobtop.runs AS
 SELECT jobtop.text_of(c.name) AS cluster,
    jobtop.text_of(runs.display_id) AS job_id,
    jobtop.text_of(runs.array_id) AS array_id,
    (runs.is_first = 1) AS is_first_attempt,
    runs.uid,
    jobtop.text_of(runs.user_name) AS user_name,
    jobtop.text_of(runs.user_group) AS group_name,
    jobtop.text_of(runs.account) AS account,
    jobtop.text_of(runs.queue) AS queue,
        CASE runs.state
            WHEN 1 THEN 'pending'::text
            WHEN 2 THEN 'running'::text
            WHEN 3 THEN 'suspended'::text
            WHEN 4 THEN 'completing'::text
            WHEN 5 THEN 'ended'::text
            WHEN 6 THEN 'completed'::text
            WHEN 7 THEN 'failed'::text
            WHEN 8 THEN 'cancelled'::text
            WHEN 9 THEN 'timeout'::text
            WHEN 10 THEN 'out_of_memory'::text
            WHEN 11 THEN 'node_fail'::text
            WHEN 12 THEN 'preempted'::text
            WHEN 13 THEN 'requeued'::text
            ELSE NULL::text
        END AS state,
    jobtop.time_of(runs.eligible_time) AS eligible_time,
    jobtop.time_of(runs.start_time) AS start_time,
    jobtop.time_of(runs.end_time) AS end_time,
    runs.end_time AS end_epoch,
    NULLIF(runs.nodes, 0) AS nodes,
    NULLIF(runs.cpus, 0) AS cpus,
    runs.wall_seconds,
    (runs.wall_seconds * (NULLIF(runs.cpus, 0))::double precision) AS core_seconds,
    runs.cpu_seconds,
    (runs.cpu_seconds / NULLIF((runs.wall_seconds * (runs.cpus)::double precision), (0)::double precision)) AS cpu_efficiency,
    NULLIF(runs.memory_peak_bytes, 0) AS memory_peak_bytes,
    NULLIF(runs.memory_limit_bytes, 0) AS memory_limit_bytes,
    jobtop.text_of(runs.fault) AS advice,
    runs.gpus,
    (runs.wall_seconds * runs.gpus) AS gpu_seconds,
    ((runs.wall_seconds * runs.gpus) * ((1)::double precision - runs.gpu_efficiency)) AS idle_gpu_seconds,
    runs.energy_joules,
    runs.gpu_energy_joules
   FROM (jobtop_tables.runs
     JOIN jobtop_tables.clusters c ON ((c.id = runs.cluster)));
CREATE VIEW jobtop.daily_usage AS
 SELECT runs.cluster,
    ((runs.end_time AT TIME ZONE 'UTC'::text))::date AS day,
    runs.user_name,
    runs.account,
    runs.queue,
    count(*) FILTER (WHERE runs.is_first_attempt) AS jobs,
    sum(runs.core_seconds) AS core_seconds,
    sum(runs.cpu_seconds) AS cpu_seconds,
    (sum(runs.cpu_seconds) FILTER (WHERE (runs.core_seconds > (0)::double precision)) / NULLIF(sum(runs.core_seconds) FILTER (WHERE (runs.cpu_seconds IS NOT NULL)), (0)::double precision)) AS cpu_efficiency,
    sum(runs.gpu_seconds) AS gpu_seconds,
    sum(runs.idle_gpu_seconds) AS idle_gpu_seconds,
    sum(runs.energy_joules) AS energy_joules
   FROM jobtop.runs
  GROUP BY runs.cluster, (((runs.end_time AT TIME ZONE 'UTC'::text))::date), runs.user_name, runs.account, runs.queue;
CREATE TABLE jobtop_tables.nodes (
    name bytea NOT NULL,
    store bytea NOT NULL,
    cluster bigint NOT NULL,
    bookmark bytea NOT NULL,
    push_time double precision NOT NULL
);
CREATE VIEW jobtop.nodes AS
 SELECT jobtop.text_of(c.name) AS cluster,
    jobtop.text_of(n.name) AS node,
    jobtop.time_of(max(n.push_time)) AS last_push_time
   FROM (jobtop_tables.nodes n
     JOIN jobtop_tables.clusters c ON ((c.id = n.cluster)))
  GROUP BY (jobtop.text_of(c.name)), (jobtop.text_of(n.name));
CREATE TABLE jobtop_tables.alerts (
    id bytea NOT NULL,
    is_dry bigint NOT NULL,
    cluster bigint NOT NULL,
    job_id bytea NOT NULL,
    display_id bytea NOT NULL,
    kind bigint NOT NULL,
    seen_time double precision NOT NULL,
    made_time double precision NOT NULL,
    mail bytea NOT NULL
);
CREATE TABLE jobtop_tables.archive (
    format bigint NOT NULL,
    feed_position bigint NOT NULL,
    clock bytea
);
CREATE TABLE jobtop_tables.awaited (
    node bytea NOT NULL,
    job_id bytea NOT NULL,
    cluster bigint NOT NULL,
    end_time double precision NOT NULL
);
CREATE TABLE jobtop_tables.changed (
    job_id bytea NOT NULL,
    cluster bigint NOT NULL,
    since_time double precision NOT NULL
);
CREATE TABLE jobtop_tables.damaged (
    job_id bytea NOT NULL,
    cluster bigint NOT NULL,
    end_time double precision NOT NULL
);
CREATE TABLE jobtop_tables.deliveries (
    name bytea NOT NULL,
    channel bigint NOT NULL,
    is_dry bigint NOT NULL,
    cluster bigint NOT NULL,
    uid bigint NOT NULL,
    made_time double precision NOT NULL,
    due_time double precision,
    sent_time double precision,
    failures bigint NOT NULL,
    record bytea NOT NULL
);
CREATE TABLE jobtop_tables.facts (
    job_id bytea NOT NULL,
    start_time double precision NOT NULL,
    cluster bigint NOT NULL,
    end_time double precision NOT NULL,
    record bytea NOT NULL
)
PARTITION BY RANGE (start_time);
CREATE TABLE jobtop_tables.facts_2027_01 (
    job_id bytea NOT NULL,
    start_time double precision NOT NULL,
    cluster bigint NOT NULL,
    end_time double precision NOT NULL,
    record bytea NOT NULL
);
CREATE TABLE jobtop_tables.losses (
    store bytea NOT NULL,
    id bigint NOT NULL,
    cluster bigint NOT NULL,
    node bytea NOT NULL,
    parts bigint NOT NULL,
    start_time double precision NOT NULL,
    end_time double precision NOT NULL
);
CREATE TABLE jobtop_tables.mail_refusals (
    uid bigint NOT NULL,
    cluster bigint NOT NULL
);
CREATE TABLE jobtop_tables.parts (
    sequence bigint NOT NULL,
    node bytea NOT NULL,
    boot bigint NOT NULL,
    cluster bigint NOT NULL,
    job_id bytea NOT NULL,
    uid bigint,
    end_time double precision NOT NULL,
    is_final bigint NOT NULL,
    renewed_time double precision,
    record bytea NOT NULL
)
PARTITION BY RANGE (sequence);
CREATE TABLE jobtop_tables.parts_2027_01 (
    sequence bigint NOT NULL,
    node bytea NOT NULL,
    boot bigint NOT NULL,
    cluster bigint NOT NULL,
    job_id bytea NOT NULL,
    uid bigint,
    end_time double precision NOT NULL,
    is_final bigint NOT NULL,
    renewed_time double precision,
    record bytea NOT NULL
);
CREATE TABLE jobtop_tables.periods (
    node bytea NOT NULL,
    name bytea NOT NULL,
    cluster bigint NOT NULL,
    start_time double precision NOT NULL,
    end_time double precision NOT NULL
);
CREATE TABLE jobtop_tables.runs_2027_01 (
    end_time double precision NOT NULL,
    job_id bytea NOT NULL,
    start_time double precision NOT NULL,
    cluster bigint NOT NULL,
    display_id bytea,
    array_id bytea,
    uid bigint,
    user_name bytea,
    user_group bytea,
    account bytea,
    queue bytea,
    fault bytea,
    state bigint,
    is_first bigint,
    cpus bigint,
    nodes bigint,
    eligible_time double precision,
    wall_seconds double precision,
    cpu_seconds double precision,
    memory_peak_bytes bigint,
    memory_limit_bytes bigint,
    feed_position bigint,
    digest bigint,
    gpus double precision,
    gpu_efficiency double precision,
    energy_joules double precision,
    gpu_energy_joules double precision,
    details bytea
);
CREATE TABLE jobtop_tables.unsettled (
    job_id bytea NOT NULL,
    cluster bigint NOT NULL,
    end_time double precision NOT NULL,
    tries bigint NOT NULL,
    due_time double precision NOT NULL,
    record bytea NOT NULL
);
CREATE TABLE jobtop_tables.watched (
    job_id bytea NOT NULL,
    cluster bigint NOT NULL,
    due_time double precision NOT NULL,
    mark_time double precision NOT NULL
);
ALTER TABLE ONLY jobtop_tables.facts ATTACH PARTITION jobtop_tables.facts_2027_01 FOR VALUES FROM ('1798761600') TO ('1801440000');
ALTER TABLE ONLY jobtop_tables.parts ATTACH PARTITION jobtop_tables.parts_2027_01 FOR VALUES FROM ('1798761600000000') TO ('1801440000000000');
ALTER TABLE ONLY jobtop_tables.runs ATTACH PARTITION jobtop_tables.runs_2027_01 FOR VALUES FROM ('1798761600') TO ('1801440000');
INSERT INTO jobtop_tables.archive VALUES (3, 1798879691738880, '\x010b13e2148cde989ba777ee962300cf65769d');
INSERT INTO jobtop_tables.clusters VALUES (1, '\x6c6162');
INSERT INTO jobtop_tables.facts_2027_01 VALUES ('\x31', 1798879676, 1, 1798879679, '\x01bb01e382062b734e629214a3a112a3a1c6c93bcc46aca5c5a94586566cc59979e939a9d0300f604b64603890a777ee966326507b3e8851081401332a21667238343282190a731cba1899f20c278188598c1c1c8c120d40c0b288919111e85f68fc3d6294e384285fe30092bfc06f00247f315a80d95e8c4caf18214ef9c5c8a25f925b708989131ea9002c6911f0');
INSERT INTO jobtop_tables.facts_2027_01 VALUES ('\x32', 1798879679, 1, 1798879682, '\x01bf01e382062b734e629214a39112a391c6c93bcc46aca5c5a94586562ce59929a9d0100f604b64603890af77ee9663268c51c8c0d050006254424ce470686404330e3439743132e5198208a34920d62c460e0e26898686862fcc8b18991819817e06c5219300e32346394eb02685350e200517f80d80e42f460b30db8b91e91523c439bf1859f44b720b2e3171c22316003d0e01de');
INSERT INTO jobtop_tables.facts_2027_01 VALUES ('\x34', 1798879682, 1, 1798879684, '\x01bc01e382062b734e629214a38912b371bca1c6c93bcc46aca5c5a9458656ac8945458995d0400f604b64606828d03b77cb3113c628041a54086254c21cd7c808a615d638743132e5194e0211b318393818251a1a1a7e312e626464047a181a818f18e53861ca41f217f80dc0aa2cc06c2f46a6578c1097fc6264d12fc92db8c4c4098f5500d801f1f4');
INSERT INTO jobtop_tables.facts_2027_01 VALUES ('\x35', 1798879682, 1, 1798879684, '\x01bc01e382062b734e629214a3a912b371bc91c6c93bcc46aca5c5a9458656ac8945458995d0400f604b64606828d03b77cb3113c628041a54086254c21cd7c808a615d638743132e5194e0211b318393818251a1a1a7e312e626464047a181a818f18e53861ca41f217f80dc0aa2cc06c2f46a6578c1097fc6264d12fc92db8c4c4098f5500484f34f7');
INSERT INTO jobtop_tables.facts_2027_01 VALUES ('\x33', 1798879684, 1, 1798879685, '\x01bc01e382062b734e629214a3b112b371bcb1c6c93bcc46aca5c5a9458656ac8945458995d0400f604b64606828d03b77cb3113a8bf10c428043a07cca88418fac1be9111cc5058e3d0c5c89467380944cc62e4e06094686868f8c5b888919111e86168043e6294e3842907c95fe03700abb200b3bd18995e31425cf28b9145bf24b7e01213273c5601d40a51b6');
INSERT INTO jobtop_tables.facts_2027_01 VALUES ('\x36', 1798879685, 1, 1798879687, '\x01bb01e382062b734e629214a39912a399c6c93bcc46aca5c5a94586566c69899939a929d0300f604f04da5da877ee9663268c51c8c07000cca884b9ad91114c2bac71e86264ca339c042266317270304a343434fc625cc4c8c8b88191191a7f8f18e53861ca41f217f80dc0aa2cc06c2f46a6578c10a7fc6264d12fc92db8c4c4098f540023b6a726');
INSERT INTO jobtop_tables.facts_2027_01 VALUES ('\x37', 1798879687, 1, 1798879689, '\x01bc01e382062b734e629214a3b912a3b9c6a93bcc46aca5c5a9454656ec8979f92519a945d0400f604b64603850a877ee9663268c5108744e11885109735c2323985658e3d0c5c89467380944cc62e4e06094686868f8c5b888919111e86168043e6294e3842907c95fe03700abb200b3bd18995e3142dcf28b9145bf24b7e01213273c560110b19ecc');
INSERT INTO jobtop_tables.nodes VALUES ('\x6e31', '\x39383531326662643939613262663661', 1, '\x38203137393838373936383830313234393220372031373938383739363839303030', 1798879691.7511225);
INSERT INTO jobtop_tables.nodes VALUES ('\x6e32', '\x39353065323164333133333730396436', 1, '\x31203137393838373936383030313139373920302030', 1798879691.1937115);
INSERT INTO jobtop_tables.parts_2027_01 VALUES (1798879674003045, '\x6e31', 1837576562, 1, '\x756e747261636b6564203631303031206e31', 61001, 1798879675.5010724, 1, NULL, '\x01ca02e362ca33145249b54c4db2484d35d5354c4e4dd13531b648d6b5304d36d44d354f4933494c4db530333793787ae7e6ff254d339995384bf34a8a1293b35353b4104c2b06879377983d9f1936e4e99dbbe5183849f0019811c198c505767dc3827593e38a18aa3c38d705f4c61f11fe61afd1d0d0c964d0f0e0279305830743c4e589ca092a9030697870907d0663c3812fac0b80242b38881a1a7e32814369a7908548e6ed767b50b0b008b0c083e5813d2858c48011525a048a2998350a206b16315a70c2dc2608739b045220ba4c9138b39aff8b3d243041e62d9ba8e808094270523bc528cbc99b7a0162c2b4788851923086022300f9e5103a7f228a8fe403ea8acbcd771fbcd6ad6ab5e6164402fd8e27f43b');
INSERT INTO jobtop_tables.parts_2027_01 VALUES (1798879676014504, '\x6e31', 1837576562, 1, '\x31', 61001, 1798879679.1202064, 1, NULL, '\x01c405e362ca33145249b54c4db2484d35d5354c4e4dd13531b648d6b5304d36d44d354f4933494c4db53033379358b1ff4ac3d2a699cc304f311a5a990bb11567e6a5e7a44a018d017a92111a3b41cc398949511c1c8c120d40c002f5fa424690ed06e76e393a9cbcc3ecb9f42d43be1e901358b6f13898010e192eb0571b16ac9b1c57c406d15eb58e91535ffbb7f73d3d0e0741fbbf95d1659bd91d24196abc15fedc5c67afd1d0b050c1a0e1c143050b06070670c0fe3bbe701a63426343c3344648183734ec78c23803485d5259c0d8f040021ce60d07ae3383833d204bd877dfbdd9f6271961b65c648485d14d38eb219cf512cefac8f8e04a8cca9b8895f63f182d1a9960c2c8f198f801e24bc999505f22456cd1174688dc732d881c7a4c3fb007c5b418308d951681125fe975aec69fc21c0e0a203fcf6214e6624a49010a6f8e2dbc561f526a0f140ec0960cfbfe05fb5d614a03ca2f2898c5c829c920c6f3787571a9fd2246274e582c08c26241821192aa7a12dc548da7bdb787a633600a033ac88dfbc02647484a033b10c85b05cc89cc02cce06426822d999d6254e34ce33a06b1a54a9f09e265988802134847436c3587c32346534ce74881fdae08364980c30162bc0187831158dca2a1a15d0100f6f378bf4318c2a2740195bce00ab1c9af560ba6caea03d7384b7d3e0486cf099eef22d58be14ea2');
INSERT INTO jobtop_tables.parts_2027_01 VALUES (1798879680011979, '\x6e32', 1837576562, 1, '\x32', 61001, 1798879682.2952566, 1, NULL, '\x018f05e362ca33125249b54c4db2484d35d5354c4e4dd13531b648d6b5304d36d44d354f4933494c4db53033379338bdf744d3d2a699cc304f311a59e909b19467a6a44a31e5192a30693041e32688392731298a838349a2a1a1e10bf34246068603acfae76e393a9cbcc3ece97684a1400fc809ac793a09cc000608531617d8870d0bd64d8e2b6203e9fbc558b58291539d3dcc7f92008383608fbadf96e6e0fff6920e37f678cb6e5969afd1b060b3a041c3831382160c0e0ce0f09cd2af98600409d486073b3a986630362cb820b280b1a1410c1cc80d0fbe3281c33923867782a9e06efb938c30f32f32c202e5269cf510ce7a09677d84b37e30aa3632c138c811b7ea2ac47f92ff2e42fcd7054c248c068215fc2c10f155017d60067ab43eb00745ab183041951681521acc6d0a0d0d4b0417315a70c2424e101672128c900470a7c6962f47f69d3d3449001303387afb151c2149800564cf2146116c89e014a31ae79e941e88c1c6cd5037c2441498403a140cff3038dc62d4027a03e8aee3e9a5326d820c0e5adc1c8c82308e1132c782e911a329a673a5c03e53045b0bf497268c610416b76878d0260800f7f37db89a71de2a4d15ae63f34a87856b07c2107d496c4fbedff6cc903a7edca8df9e70');
INSERT INTO jobtop_tables.parts_2027_01 VALUES (1798879680023218, '\x6e31', 1837576562, 1, '\x32', 61001, 1798879682.294499, 1, NULL, '\x01f705e362ca33145249b54c4db2484d35d5354c4e4dd13531b648d6b5304d36d44d354f4933494c4db530333793d834f564d3d2a699cc304f311a59990ab19467a6a44a010d5160d26082c64d10734e625214070793444343c317e60426b0c7173232301c60d53f77cbd1e1e41d66cfec1ac6023d202750e8e62430031c2e5c608f362c583739ae880da4fd1763d54a46cef213cd8f5fd8303808b27267b5daddfb672f3921ee86a4c9ce9df61a0d0ff6091b3434bc12b66070600007ebc9074a096fdd2181dbf0605e0ff30cc6868603520b181b16d88103bba1611e1b38bcdda7b46c2c333d667f921166c1454658e0dc84b31ec2592fe1ac8f8c753b538b4536eeb2ffc1a8d6c80413468ec0f775100f4ac69f87781029461fc63141e41645c3e444b9180d04ffe9b140c42fef9f0866a047fd037b50d48b01135d691128357ecb2d3feac4cde0a0d07060852058029c4c99248d3ecbff7dbf7ba2bd42c383894cd892e64d118df8489304908282598c9c920c3a0b4bfc9d4aec17315a70c2e246101637128c9094c6a83141f979dd5b7b68da03a63a90a36ca2151d21698d05e458708213c196e04e31aa7172854f80983d7702340c56ed83f8558109a4e3c057a13ff6b718d580c10174a5ca8426fe121706072d4e4118d308c1b4607ac4688ae95a2970e82882ad14607080b8c301a8132c6ed1b0a04d1000f7f37f389ada2c433e781bc385d2ba47d3c9978c34cc19b72727cbf4f0edc8590092386bb7eb0b');
INSERT INTO jobtop_tables.parts_2027_01 VALUES (1798879683015275, '\x6e31', 1837576562, 1, '\x35', 61001, 1798879684.3392057, 1, NULL, '\x01a705e362ca33145249b54c4db2484d35d5354c4e4dd13531b648d6b5304d36d44d354f4933494c4db53033379378fde47ff3d2a699cc304f319a5ad971311bc71b09b126161525564a018d0279141a4341cc398949511c1c8c120d0d0dbf18a1de9fc0c8bc909181a1e18be1b95b8e0e27ef307bbafc3a50a007e404f66c152d0431c001c405f671c3827593e38ad8202654ad60e47cf4ef84a47ed0677b4176c76bb6df353edb4b36bc8dfbf976768bbd46c382054c060d0dbb982c181c18c0e1bb60bd62821124901b1a763c619c01a416b22d606c3820040ef48686abcce070b73fbc56c2c463b5fd494698f9171961817413ce7a0867bd84b33ec2593f18c51a99ce9e018137f6c811f986f320d87f92275640fc8714b31a91872072b2dc1039f4a87e600f8a6a3160222b2d02a5be1fef7edef6b2fc6caf00f22db6145794b4c09f4b3015a420751623a7244351bd5fe1f61cfb458c169cb090168485b40423240169581636bfb67e6b0f4d52c0c4044e65eb151c2149089cd5f0a72335ce0f39c260430519f6403d0513516002ebb1d1f962ff88d114d3195260df294292f6677b8805099fed8dc0e2168b9774320100f9bc859f8ec1dd55aaf83f36885592684aee72f2efee3552a5d3c98d04f1');
INSERT INTO jobtop_tables.parts_2027_01 VALUES (1798879683024096, '\x6e31', 1837576562, 1, '\x34', 61001, 1798879684.3512368, 1, NULL, '\x019e05e362ca33145249b54c4db2484d35d5354c4e4dd13531b648d6b5304d36d44d354f4933494c4db53033379378b0b2a16569d34c6698a7184dacecb8988de30d8558138b8a122ba58046813c0a8da120e69cc4a4280e0e46898686865f8c50ef4f60645ec8c8c0d0f0c5f0dc2d47879377983dcf761d2cd0037202575589158218e000e202fbb861c1bac971456c1013aa56307286a6ec3bab13fcd95ef063a6b9ca2ccdcff6920c46b587434eb6d86b342c58c064d0f060359305830303387c17ac5704da0a0ee486861d4f186700a92eb6058c0d0744c081ded07096191cee7e19f1e96b9336d99f6484997f9111164837e1ac8770d64b38eb239cf58351bc91e9ec191078638f1c91735741fc277905ea3fa4983db9e010446ec73151b01c7a543fb00745b5183091951681525f90fe84c04db69fed1540bec596e23cbaaba28fbe4f042a7890368b915392a1ea3d83316ba6fd22460b4e58480bc2425a02291109456549ccbcfdc61e9298c0a96cbd8223240981b31afe7424cba9e904f182e0b5eb504fc1180a8c8f184d316d97027b4a1192a23fdb43cc4df86c6f0416b7787fb7930900f9e514ea78968d180a0616cd22356d5cbe6a28b5dbcf580e9e3ebb');
INSERT INTO jobtop_tables.parts_2027_01 VALUES (1798879684379228, '\x6e31', 1837576562, 1, '\x33', 61001, 1798879685.6484854, 1, NULL, '\x019c05e362ca33145249b54c4db2484d35d5354c4e4dd13531b648d6b5304d36d44d354f4933494c4db530333793b8d372b96569d34c6698a7188dadecb8988de38d8558138b8a122ba58046813c0a8da120e69cc4a4280e0e46898686865f8c50ef4f60645ec808b4fbabe1b95b8e0e27ef307bbaba4a14ea013981271b32c10c700071817ddcb060dde4b822368809552b183957b1ed52b38ffa6c2f78beb242fc9bc1677bc986dc630bda97b4d86b3434ac63326868b8c164c1e0c0000edf05eb1581b68203b9a161c713c6198c0d07f6b02d0072c4c181deb0e00a3338dcd75d0bb9a9e83ad9fe2423ccfc8b8cb040ba09673d84b35ec2591fe1ac1f8ca28d4c300e7244a6b843fc27295303f11f52cc862c9184c86dd281c8a147f5037b50548b011359691128f5a5b69bbe76f5fa6cafd0f0600913b614b72937fac637d9649082c2598c9c920c166e890c2b23ed17315a7096ed86b8441016d2128c90042413b9fada7e9127f6d024054c4ce054b65ec1119284c0590d9c8e44b0a5a3538cb29c121d1910b39d2e43bd046328303e6234e584c532dc6e29b0971421e9f9b33dc4d484cff64660718b86036d4c00f9e7208f16c0e35962d3567c865f6d20574f53a88e7175bfe84a73a8');
INSERT INTO jobtop_tables.parts_2027_01 VALUES (1798879686009920, '\x6e31', 1837576562, 1, '\x36', 61001, 1798879687.2779567, 1, NULL, '\x019805e362ca33145249b54c4db2484d35d5354c4e4dd13531b648d6b5304d36d44d354f4933494c4db5303337933870625bebd2a699cc304f319a59990bb1a52566e6a4a648018d0179121a3b41cc398949511c1c8c120d0d0dbf18a15e5fc80874fa57c373b71c1d4ede61f6ec5ed450a807e404729fba08668043860becd58605eb26c715b141b457ad60e45c14b26dc1edc0cff682a73f5e2b5ba2f1d95eb2217be3fb29b35bec351a0ecc63326858709ac982c181011cb01bd62b02ad04876e43c38e278c3380d41eb6058c0d07a4c0a1ddb0e01a3338c0ff6e3fca77a0a7d1fe2423ccfc8b8cb0d0b909673d84b35ec2591fe1ac1f8c628d4c300e720cda2f83f84fd2fb10c47f4851fae3532344ae2c0e22871ec70fec41712c064c5da545a064773b96df49cafcb3bd42c383e94cd892da6bfee6f5f33c13810a1624cc62e49464b037f5ef9729b25fc468c1090b694158484b20a59e59db677e0e99fcce1e928a407627ac577084a41d701edbc5c8ccd1c0768851045b1a3ac528cb69a4780162bca47913c457308602e32346534ceba5c0be5284a4e5cff61053133edb1b81c52d1a1a3a9800f9e5150a6b333b8048b42e7e5a6e87052a610030e3582c394246d35e90');
INSERT INTO jobtop_tables.parts_2027_01 VALUES (1798879688012492, '\x6e31', 1837576562, 1, '\x37', 61002, 1798879689.2655897, 1, NULL, '\x019605e362ca33145249b54c4db2484d35d5354c4e4dd13531b648d6b5304d36d44d354f4933494c4db53033379338f37443dbd2a699cc304f319a5b5908b127e6e59764a4164901cd01f9121a3d41cc398949511c1c8c120d0d0dbf18a17e5fc8c8c070e0abe1b95b8e0ea7ee307bae3dc350a407e404e6fc0f0033c041c305f66bc3827593e38ad820daab563072f2bfd03ced10f0d95ef02acfd9ac2d6a9fed2519e6e6ea191c6bb1d76878b08ec9a0e1c02d260b06070670c82e58af08b4121cbc0d0d3b9e30ce606c78b09f6d0163c302217070371cb8c20c0ef153d7f76d987eaec0fe2423ccfc8b8cb0e0b909673d84b35ec2591fe1ac1f8c628d4c300e7214565e80f84fb217ea3fa4380dd56282c84d9f0391438fe407f6a048160326afd22250babba1e3d82beaf8d95ea1a1a19f095b5a2bf33baa5cae93025250388b915392c121299a3324c47e11a305272ca40561212dc108493a270eaa3d79bce19d3d3431019311387dad577084241e702603a720116c29e814a32c67fe7b7f88d9c691502fc1180a8c8f184d31ed96027b491192923fdb434c4df86c6f0416b76868e8600200f9bc866e8fd3e5530828266f5cffe3354f34ceb328c232e789067b9dcf');
INSERT INTO jobtop_tables.parts_2027_01 VALUES (1798879690010432, '\x6e31', 1837576562, 1, '\x38', 61001, 1798879691.6248195, 0, 1798879691.7509758, '\x01cd05e362ca33145249b54c4db2484d35d5354c4e4dd13531b648d6b5304d36d44d354f4933494c4db53033379338706f55fbd2a699cc304f315a585908b10343252f332f5d0a680ec897d0e80962ce494c8ae2e06094686868f8c508f5fb4246a0dbbf199ebbe5e870f20eb3e79b550d457a404e20f7dfe760063060b8c03e6d58b06e725c111b4473d50a46ce3afbeeb8e2ac9ff6820ed9ef7fed3afac35ef2407b5531cff425f61a0d0fe68b1934343c11b36070600087eb8ef58a400bc181dbd0b0e309e30c2075596a0163c303717060372cb8c90c0e6f91299d3f6e95d6db9f6484997f9111163837e1ac8770d64b38eb23a3d6c40d8f7d9a57daff60946d64820937313a730626e63db9f435c24100e430090605060d44885bc2180e4c813066248c91086374310ac293c19a759030ea621480258727131ac142e8c9e2813d285988011364691128a5da75ee9f7627fea7bd02c821d85267407dcef47edd54a08203f98b182d3861f121088b0f09464802bbf8fdff63f1bbefeca1490e98d840f615ac577084243170563cc4a8812d910961113bc528cb09b343b0e724c43b92308602e32346534cc74881fda5083620e1a7bd268c610416b76838d0260600f9bc7fd287044ec554ab3616a95e92ebde69c106a5397b33fd6ab07bce');
INSERT INTO jobtop_tables.periods VALUES ('\x6e31', '\x6e31', 1, 1798879673.3078609, 1798879691.7426178);
INSERT INTO jobtop_tables.periods VALUES ('\x6e32', '\x6e32', 1, 1798879673.5408025, 1798879691.1850448);
INSERT INTO jobtop_tables.runs_2027_01 VALUES (1798879679, '\x31', 1798879676, 1, '\x31', '\x31', 61001, '\x7573657231', '\x7573657231', '\x', '\x6261746368', '\x', 6, 1, 1, 1, 1798879675, 3.1057016849517822, 3.022884935, 67649536, 1073741824, 1798879681723056, 795501087, NULL, NULL, NULL, NULL, '\x0a0673696e676c651a0b0a046275726e1d4ee37e3f1a0e0a07286f74686572291de9588e3b220e0a026e31150000803f1d0000803f');
INSERT INTO jobtop_tables.runs_2027_01 VALUES (1798879682, '\x32', 1798879679, 1, '\x32', '\x32', 61001, '\x7573657231', '\x7573657231', '\x', '\x6261746368', '\x', 6, 1, 2, 2, 1798879679, 2.2832770347595215, 4.037832639, 77365248, 1048576000, 1798879684728065, 844144358, NULL, NULL, NULL, NULL, '\x0a04776964651a0b0a046275726e1d88767e3f1a0e0a07286f74686572291d1ebcc43b220e0a026e31150000003f1db1af003f220e0a026e32150000003f1d9ea0fe3e');
INSERT INTO jobtop_tables.runs_2027_01 VALUES (1798879684, '\x34', 1798879682, 1, '\x335f31', '\x33', 61001, '\x7573657231', '\x7573657231', '\x', '\x6261746368', '\x', 6, 1, 1, 1, 1798879682, 1.3271400928497314, 1.2078064000000002, 4722688, 524288000, 1798879686730669, 1525163739, NULL, NULL, NULL, NULL, '\x0a0561727261791a0b0a046275726e1d79e37e3f1a0e0a07286f74686572291da5438e3b220e0a026e31150000803f1d0000803f');
INSERT INTO jobtop_tables.runs_2027_01 VALUES (1798879684, '\x35', 1798879682, 1, '\x335f32', '\x33', 61001, '\x7573657231', '\x7573657231', '\x', '\x6261746368', '\x', 6, 1, 1, 1, 1798879682, 1.3239307403564453, 1.20756445, 4722688, 524288000, 1798879686730670, 405568169, NULL, NULL, NULL, NULL, '\x0a0561727261791a0b0a046275726e1d31b67e3f1a0e0a07286f74686572291d7fe7a43b220e0a026e31150000803f1d0000803f');
INSERT INTO jobtop_tables.runs_2027_01 VALUES (1798879685, '\x33', 1798879684, 1, '\x335f33', '\x33', 61001, '\x7573657231', '\x7573657231', '\x', '\x6261746368', '\x', 6, 1, 1, 1, 1798879682, 1.2692575454711914, 1.209532882, 4947968, 524288000, 1798879687733083, 2333369267, NULL, NULL, NULL, NULL, '\x0a0561727261791a0b0a046275726e1db32c7f3f1a0e0a07286f74686572291d614d533b220e0a026e31150000803f1d0000803f');
INSERT INTO jobtop_tables.runs_2027_01 VALUES (1798879687, '\x36', 1798879685, 1, '\x36', '\x36', 61001, '\x7573657231', '\x7573657231', '\x', '\x6261746368', '\x', 7, 1, 1, 1, 1798879685, 1.268035888671875, 1.2074848440000001, 4694016, 524288000, 1798879689735137, 3857940887, NULL, NULL, NULL, NULL, '\x0a066661696c65641a0b0a046275726e1d799d7e3f1a0e0a07286f74686572291d6b43b13b220e0a026e31150000803f1d0000803f');
INSERT INTO jobtop_tables.runs_2027_01 VALUES (1798879689, '\x37', 1798879687, 1, '\x37', '\x37', 61002, '\x7573657232', '\x7573657232', '\x', '\x6261746368', '\x', 6, 1, 1, 1, 1798879687, 1.2530972957611084, 1.2070930420000001, 4960256, 524288000, 1798879691738880, 3170649200, NULL, NULL, NULL, NULL, '\x0a07616e6f746865721a0b0a046275726e1df0367f3f1a0e0a07286f74686572291d5010493b220e0a026e31150000803f1d0000803f');
ALTER TABLE ONLY jobtop_tables.alerts
    ADD CONSTRAINT alerts_pkey PRIMARY KEY (id, is_dry);
ALTER TABLE ONLY jobtop_tables.awaited
    ADD CONSTRAINT awaited_pkey PRIMARY KEY (node, job_id, cluster);
ALTER TABLE ONLY jobtop_tables.changed
    ADD CONSTRAINT changed_pkey PRIMARY KEY (job_id, cluster);
ALTER TABLE ONLY jobtop_tables.clusters
    ADD CONSTRAINT clusters_name_key UNIQUE (name);
ALTER TABLE ONLY jobtop_tables.clusters
    ADD CONSTRAINT clusters_pkey PRIMARY KEY (id);
ALTER TABLE ONLY jobtop_tables.damaged
    ADD CONSTRAINT damaged_pkey PRIMARY KEY (job_id, cluster);
ALTER TABLE ONLY jobtop_tables.deliveries
    ADD CONSTRAINT deliveries_pkey PRIMARY KEY (name, channel, is_dry);
ALTER TABLE ONLY jobtop_tables.facts
    ADD CONSTRAINT facts_pkey PRIMARY KEY (job_id, start_time, cluster);
ALTER TABLE ONLY jobtop_tables.facts_2027_01
    ADD CONSTRAINT facts_2027_01_pkey PRIMARY KEY (job_id, start_time, cluster);
ALTER TABLE ONLY jobtop_tables.losses
    ADD CONSTRAINT losses_pkey PRIMARY KEY (store, id);
ALTER TABLE ONLY jobtop_tables.mail_refusals
    ADD CONSTRAINT mail_refusals_pkey PRIMARY KEY (uid, cluster);
ALTER TABLE ONLY jobtop_tables.nodes
    ADD CONSTRAINT nodes_pkey PRIMARY KEY (name, store);
ALTER TABLE ONLY jobtop_tables.parts
    ADD CONSTRAINT parts_sequence_node_boot_cluster_key UNIQUE (sequence, node, boot, cluster);
ALTER TABLE ONLY jobtop_tables.parts_2027_01
    ADD CONSTRAINT parts_2027_01_sequence_node_boot_cluster_key UNIQUE (sequence, node, boot, cluster);
ALTER TABLE ONLY jobtop_tables.periods
    ADD CONSTRAINT periods_pkey PRIMARY KEY (node, name, cluster, start_time);
ALTER TABLE ONLY jobtop_tables.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (end_time, job_id, start_time, cluster);
ALTER TABLE ONLY jobtop_tables.runs_2027_01
    ADD CONSTRAINT runs_2027_01_pkey PRIMARY KEY (end_time, job_id, start_time, cluster);
ALTER TABLE ONLY jobtop_tables.unsettled
    ADD CONSTRAINT unsettled_pkey PRIMARY KEY (job_id, cluster);
ALTER TABLE ONLY jobtop_tables.watched
    ADD CONSTRAINT watched_pkey PRIMARY KEY (job_id, cluster);
CREATE INDEX alerts_by_job ON jobtop_tables.alerts USING btree (job_id);
CREATE INDEX alerts_by_mail ON jobtop_tables.alerts USING btree (mail);
CREATE INDEX alerts_by_time ON jobtop_tables.alerts USING btree (made_time);
CREATE INDEX deliveries_by_time ON jobtop_tables.deliveries USING btree (made_time);
CREATE INDEX deliveries_by_user ON jobtop_tables.deliveries USING btree (uid, sent_time);
CREATE INDEX deliveries_due ON jobtop_tables.deliveries USING btree (channel, is_dry, due_time) WHERE (due_time IS NOT NULL);
CREATE INDEX deliveries_failing ON jobtop_tables.deliveries USING btree (made_time) WHERE (failures > 0);
CREATE INDEX facts_by_end ON ONLY jobtop_tables.facts USING btree (end_time);
CREATE INDEX facts_2027_01_end_time_idx ON jobtop_tables.facts_2027_01 USING btree (end_time);
CREATE INDEX parts_by_end ON ONLY jobtop_tables.parts USING btree (end_time);
CREATE INDEX parts_2027_01_end_time_idx ON jobtop_tables.parts_2027_01 USING btree (end_time);
CREATE INDEX parts_by_job ON ONLY jobtop_tables.parts USING btree (job_id, end_time);
CREATE INDEX parts_2027_01_job_id_end_time_idx ON jobtop_tables.parts_2027_01 USING btree (job_id, end_time);
CREATE INDEX parts_by_owner ON ONLY jobtop_tables.parts USING btree (node, uid, end_time);
CREATE INDEX parts_2027_01_node_uid_end_time_idx ON jobtop_tables.parts_2027_01 USING btree (node, uid, end_time);
CREATE INDEX parts_open ON ONLY jobtop_tables.parts USING btree (renewed_time) WHERE (renewed_time IS NOT NULL);
CREATE INDEX parts_2027_01_renewed_time_idx ON jobtop_tables.parts_2027_01 USING btree (renewed_time) WHERE (renewed_time IS NOT NULL);
CREATE INDEX runs_by_array ON ONLY jobtop_tables.runs USING btree (array_id, display_id);
CREATE INDEX runs_2027_01_array_id_display_id_idx ON jobtop_tables.runs_2027_01 USING btree (array_id, display_id);
CREATE INDEX runs_by_position ON ONLY jobtop_tables.runs USING btree (feed_position) WHERE (feed_position IS NOT NULL);
CREATE INDEX runs_2027_01_feed_position_idx ON jobtop_tables.runs_2027_01 USING btree (feed_position) WHERE (feed_position IS NOT NULL);
CREATE INDEX runs_by_job ON ONLY jobtop_tables.runs USING btree (job_id);
CREATE INDEX runs_2027_01_job_id_idx ON jobtop_tables.runs_2027_01 USING btree (job_id);
CREATE INDEX runs_by_owner ON ONLY jobtop_tables.runs USING btree (uid, end_time);
CREATE INDEX runs_2027_01_uid_end_time_idx ON jobtop_tables.runs_2027_01 USING btree (uid, end_time);
CREATE INDEX unsettled_by_tries ON jobtop_tables.unsettled USING btree (tries, due_time);
CREATE INDEX watched_by_time ON jobtop_tables.watched USING btree (due_time);
ALTER INDEX jobtop_tables.facts_by_end ATTACH PARTITION jobtop_tables.facts_2027_01_end_time_idx;
ALTER INDEX jobtop_tables.facts_pkey ATTACH PARTITION jobtop_tables.facts_2027_01_pkey;
ALTER INDEX jobtop_tables.parts_by_end ATTACH PARTITION jobtop_tables.parts_2027_01_end_time_idx;
ALTER INDEX jobtop_tables.parts_by_job ATTACH PARTITION jobtop_tables.parts_2027_01_job_id_end_time_idx;
ALTER INDEX jobtop_tables.parts_by_owner ATTACH PARTITION jobtop_tables.parts_2027_01_node_uid_end_time_idx;
ALTER INDEX jobtop_tables.parts_open ATTACH PARTITION jobtop_tables.parts_2027_01_renewed_time_idx;
ALTER INDEX jobtop_tables.parts_sequence_node_boot_cluster_key ATTACH PARTITION jobtop_tables.parts_2027_01_sequence_node_boot_cluster_key;
ALTER INDEX jobtop_tables.runs_by_array ATTACH PARTITION jobtop_tables.runs_2027_01_array_id_display_id_idx;
ALTER INDEX jobtop_tables.runs_by_position ATTACH PARTITION jobtop_tables.runs_2027_01_feed_position_idx;
ALTER INDEX jobtop_tables.runs_by_job ATTACH PARTITION jobtop_tables.runs_2027_01_job_id_idx;
ALTER INDEX jobtop_tables.runs_pkey ATTACH PARTITION jobtop_tables.runs_2027_01_pkey;
ALTER INDEX jobtop_tables.runs_by_owner ATTACH PARTITION jobtop_tables.runs_2027_01_uid_end_time_idx;
