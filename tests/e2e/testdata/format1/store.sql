-- A store of format 1, as the gateway wrote it. Its keys and tokens were made for this test alone.
BEGIN TRANSACTION;
CREATE TABLE activity (
    hour    BIGINT NOT NULL,
    person  TEXT NOT NULL,
    verdict TEXT NOT NULL,
    total   BIGINT NOT NULL,
    PRIMARY KEY (hour, person, verdict)
);
INSERT INTO "activity" VALUES(1799074800000,'left@example.com','allowed',1);
INSERT INTO "activity" VALUES(1799074800000,'left@example.com','held',1);
INSERT INTO "activity" VALUES(1799074800000,'left@example.com','refused',1);
INSERT INTO "activity" VALUES(1799074800000,'ada','allowed',2);
INSERT INTO "activity" VALUES(1799074800000,'ada','held',2);
CREATE TABLE audit (
    seq     BIGINT PRIMARY KEY,
    written BIGINT NOT NULL,
    event   TEXT NOT NULL,
    person  TEXT NOT NULL,
    repo    TEXT NOT NULL,
    entry   TEXT NOT NULL,
    hash    TEXT NOT NULL
);
INSERT INTO "audit" VALUES(1,1799078204108,'token','','','{"id":"65beb400-8440-4381-af2a-3ca97eeddc72","time":"2027-01-04T15:56:44.108Z","event":"token","note":"created first-admin token first-admin (t-waghd5ewik)"}','0e4a8784773837f5ea23d0279e6a594b361263c1eb507272e50e52991609bb3b');
INSERT INTO "audit" VALUES(2,1799078204109,'policy','','','{"id":"1359ddd7-918c-4446-b7a9-25a2ee64d06e","time":"2027-01-04T15:56:44.109Z","event":"policy","note":"loaded policy sha256:4e4137d430e12db33be439ba2217b4d7aa03ec1e36f1976c101e59a19ed04d3d"}','df289f40c105d9812cf64d671dc037a407ecf2e054c4eee698ca4062fe7ff496');
INSERT INTO "audit" VALUES(3,1799078204117,'token','grace','','{"id":"b7b1507e-ff12-4bcc-a745-88c8bad422a1","time":"2027-01-04T15:56:44.117Z","event":"token","user":"grace","by":"token first-admin (t-waghd5ewik)","note":"created person token grace (t-ahyx2vmmkh)"}','e430a33b6248d68fefdf68d000ff458d4b420810eae6595f150c5fd94acb40cd');
INSERT INTO "audit" VALUES(4,1799078204124,'invite','ada','','{"id":"ecaac4be-c3c4-4ff2-9b34-41ace899b57c","time":"2027-01-04T15:56:44.124Z","event":"invite","user":"ada","by":"token first-admin (t-waghd5ewik)","note":"to enroll"}','be297458280e97a39b8a5e508a40c31dd397ada3d7af2cba8fa528dbbca99b4b');
INSERT INTO "audit" VALUES(5,1799078204133,'enroll','ada','','{"id":"6f24ae8a-de7d-440e-82f5-549ca73431a8","time":"2027-01-04T15:56:44.133Z","event":"enroll","user":"ada","machine":"m-e57uxhx7xj","note":"agent"}','a15a8a5fc8dd9c23b145cfc57013191e91a89f0bd12cb478ee7055316ab38c3b');
INSERT INTO "audit" VALUES(6,1799078204156,'person','left@example.com','','{"id":"cb4bb619-8008-438f-bb66-92465e59bf4a","time":"2027-01-04T15:56:44.156Z","event":"person","user":"left@example.com","note":"groups: payments"}','1943bd2ea5dba2ecb68ada94b9f4e91828afc37888f00875d48e594c653418a4');
INSERT INTO "audit" VALUES(7,1799078204156,'token','left@example.com','','{"id":"a4e84397-162c-45bb-8bc7-76e4e599690f","time":"2027-01-04T15:56:44.156Z","event":"token","user":"left@example.com","by":"left@example.com","note":"created console token browser (t-h5atm5pd7s)"}','fe98ed406e093d5d17238ea8cc6854ef385c65b0ba7b278b0a715e51ead4f87a');
INSERT INTO "audit" VALUES(8,1799078204180,'invite','left@example.com','','{"id":"6e2ccce9-af62-4055-a466-23c7fb41a5ee","time":"2027-01-04T15:56:44.18Z","event":"invite","user":"left@example.com","by":"left@example.com","note":"to enroll"}','fe52e1e9f8f888381399ccd5a8aa4117c505a9e214af65d1409e2b3ae0af81ab');
INSERT INTO "audit" VALUES(9,1799078205167,'enroll','left@example.com','','{"id":"73d9f963-4939-41c0-a15d-ce0e32daee73","time":"2027-01-04T15:56:45.167Z","event":"enroll","user":"left@example.com","machine":"m-kfkua2k7u5","note":"vm"}','b535d7bac5743c017a194b3653da72c66a85b32623a8fd2d8a027f8a281a5977');
INSERT INTO "audit" VALUES(10,1799078205193,'grant','left@example.com','acme/pay-api','{"id":"103426c0-9b51-4b16-86d1-0ac2a5c7cafe","time":"2027-01-04T15:56:45.193Z","event":"grant","user":"left@example.com","machine":"m-kfkua2k7u5","upstream":"127.0.0.1:35125","repo":"acme/pay-api","repo_id":"743883649163","op":"fetch","role":"read","effect":"allow","grant":{"id":"0e631a51-ea2c-4a57-b13c-f5b445ebdf81","audience":"https://127.0.0.1:30614","expires":"2027-01-04T15:58:45Z"}}','4a0c9b0b345e76cd5e65bbd72f50d35929a913141412815d7bf79e52e33580e4');
INSERT INTO "audit" VALUES(11,1799078205246,'grant','left@example.com','acme/pay-api','{"id":"e5328d10-ea92-43d5-b12c-1abc23f790c4","time":"2027-01-04T15:56:45.246Z","event":"grant","user":"left@example.com","machine":"m-kfkua2k7u5","upstream":"127.0.0.1:35125","repo":"acme/pay-api","repo_id":"743883649163","op":"push","role":"write-payments","grant":{"id":"696e3809-55f9-44f6-bce3-b7613c41d3c8","audience":"https://127.0.0.1:30614","expires":"2027-01-04T15:58:45Z"}}','8b4d8a2a43cd928ce5098eaa883efd5802599c92f029dd921c59e20dbd453424');
INSERT INTO "audit" VALUES(12,1799078205258,'grant','left@example.com','acme/pay-api','{"id":"36760104-d054-4905-af07-5161186ac4b3","time":"2027-01-04T15:56:45.258Z","event":"grant","user":"left@example.com","machine":"m-kfkua2k7u5","upstream":"127.0.0.1:35125","repo":"acme/pay-api","repo_id":"743883649163","op":"push","role":"write-payments","updates":[{"ref":"refs/heads/main","old":"a9d6cf746ccf743d00a4ae2d561ac8f0c31d3e7b","new":"9899481a73045a66286865f651fe5cf5723c3e95","rules":["hold-main"]}],"grant":{"id":"43e3a75e-4a27-48a1-85ee-895ede60b986","audience":"https://127.0.0.1:30614","expires":"2027-01-04T15:58:45Z"}}','72ca3b55e90970cf753726680285cc4fa1813ef44fe76269285cce244de62095');
INSERT INTO "audit" VALUES(13,1799078205277,'hold','left@example.com','acme/pay-api','{"id":"dd2fd78d-97c7-4aee-b587-50cf029851dc","time":"2027-01-04T15:56:45.277Z","event":"hold","user":"left@example.com","machine":"m-kfkua2k7u5","upstream":"127.0.0.1:35125","repo":"acme/pay-api","repo_id":"743883649163","op":"push","role":"write-payments","updates":[{"ref":"refs/heads/main","old":"a9d6cf746ccf743d00a4ae2d561ac8f0c31d3e7b","new":"9899481a73045a66286865f651fe5cf5723c3e95","change":"update","effect":"hold","rules":["hold-main"]}],"grant":{"id":"43e3a75e-4a27-48a1-85ee-895ede60b986","audience":"https://127.0.0.1:30614","expires":"2027-01-04T15:58:45Z"},"request":"r-wga72jzpfe"}','6da5540ebe31e5f9fbcf8c2afb27bbb6d3cb1934c98aa20b9cbf654aa659a99d');
INSERT INTO "audit" VALUES(14,1799078205312,'denial','left@example.com','acme/pay-api','{"id":"e8466a8c-fa3a-467f-add4-15d322ad91b0","time":"2027-01-04T15:56:45.312Z","event":"denial","user":"left@example.com","machine":"m-kfkua2k7u5","upstream":"127.0.0.1:35125","repo":"acme/pay-api","repo_id":"743883649163","op":"push","updates":[{"ref":"refs/heads/main","old":"a9d6cf746ccf743d00a4ae2d561ac8f0c31d3e7b","new":"9899481a73045a66286865f651fe5cf5723c3e95","change":"update","effect":"hold","rules":["hold-main"]}],"request":"r-wga72jzpfe","by":"grace","note":"Not now"}','c4de57d3ae0901df6f5c26330fd3f59385f2611d6da065f2ddc32505ad3ac70e');
INSERT INTO "audit" VALUES(15,1799078205379,'refusal','left@example.com','acme/pay-api','{"id":"422ea645-71cf-438b-9966-524bd80625cb","time":"2027-01-04T15:56:45.379Z","event":"refusal","user":"left@example.com","machine":"m-kfkua2k7u5","upstream":"127.0.0.1:35125","repo":"acme/pay-api","repo_id":"743883649163","op":"push","role":"write-payments","updates":[{"ref":"refs/heads/main","old":"a9d6cf746ccf743d00a4ae2d561ac8f0c31d3e7b","new":"9899481a73045a66286865f651fe5cf5723c3e95","change":"update","effect":"deny","rules":["hold-main"],"reason":"grace denied request r-wga72jzpfe: Not now"}],"grant":{"id":"43e3a75e-4a27-48a1-85ee-895ede60b986","audience":"https://127.0.0.1:30614","expires":"2027-01-04T15:58:45Z"},"request":"r-wga72jzpfe"}','191688e1856fd0a4a911bd3ac87d1cc4e9812a66273431b899e1e63d13880db0');
INSERT INTO "audit" VALUES(16,1799078205388,'person','left@example.com','','{"id":"15cff637-b9ef-422c-9e10-b8768ec61432","time":"2027-01-04T15:56:45.388Z","event":"person","user":"left@example.com","by":"grace","note":"forgotten; machines and tokens revoked"}','32fed7cb46ec6f2a1bb2e19aa00d04cc2b560c89386ecc713aad4374322c122b');
INSERT INTO "audit" VALUES(17,1799078205394,'person','dev@example.com','','{"id":"49de03b0-c268-4c26-82b7-fd9e4eb87683","time":"2027-01-04T15:56:45.394Z","event":"person","user":"dev@example.com","note":"groups: payments"}','7320091daf42d7f37b661b2fdf42ca94428a26ff43a52c0c02af3695c718eee6');
INSERT INTO "audit" VALUES(18,1799078205394,'token','dev@example.com','','{"id":"c2387529-9d67-4f3d-9a90-e1d619d22105","time":"2027-01-04T15:56:45.394Z","event":"token","user":"dev@example.com","by":"dev@example.com","note":"created console token browser (t-f3s6txkmpg)"}','b18c7d95ceabf42e4d7a8852c62c44ce95131a9a97b001f970da7720b97b37c4');
INSERT INTO "audit" VALUES(19,1799078205400,'token','','','{"id":"a8a05d5e-3b00-4c0d-bd47-376b73261e3e","time":"2027-01-04T15:56:45.4Z","event":"token","by":"grace","note":"created automation token shipper (t-a4wqcrtugq)"}','bc45614ff5310f58ee507a3d2e9b3aae089ccb57d5752829d931399f087a6235');
INSERT INTO "audit" VALUES(20,1799078205406,'invite','grace','','{"id":"284efcdc-afe7-47f6-a760-6c91aa38f91e","time":"2027-01-04T15:56:45.406Z","event":"invite","user":"grace","by":"token first-admin (t-waghd5ewik)","note":"to sign-in"}','c9e6f421d389736959e847aca7326f2da14ee6c6226f0aa0c567c7ad74a320de');
INSERT INTO "audit" VALUES(21,1799078205412,'token','grace','','{"id":"24d82825-acb9-4814-95f9-37ccc8ceba0e","time":"2027-01-04T15:56:45.412Z","event":"token","user":"grace","by":"grace","note":"created login token gitgrantctl on vm (t-3reimnyo6l)"}','5867f5eabc12343f9b84d94e5b5e5590a2837d597f6045a8557d3ab866df242d');
INSERT INTO "audit" VALUES(22,1799078205425,'grant','ada','acme/pay-api','{"id":"1d61c569-f71e-415d-ac09-2a784241bc23","time":"2027-01-04T15:56:45.425Z","event":"grant","user":"ada","machine":"m-e57uxhx7xj","upstream":"127.0.0.1:35125","repo":"acme/pay-api","repo_id":"743883649163","op":"fetch","role":"read","effect":"allow","grant":{"id":"93473914-4ec6-4eca-8e15-d5ad48ee4ee5","audience":"https://127.0.0.1:30614","expires":"2027-01-04T15:58:45Z"}}','1370b13cfb9564ed40318503a0b7bb4e3ddc351a42b1f9aeb18337f0b8cbc981');
INSERT INTO "audit" VALUES(23,1799078205461,'grant','ada','acme/pay-api','{"id":"07993dfc-0e6d-498f-a46f-e9f064d7c7ca","time":"2027-01-04T15:56:45.461Z","event":"grant","user":"ada","machine":"m-e57uxhx7xj","upstream":"127.0.0.1:35125","repo":"acme/pay-api","repo_id":"743883649163","op":"push","role":"write-payments","grant":{"id":"b4a8f49a-20f1-47e1-8d40-9f31bdc56773","audience":"https://127.0.0.1:30614","expires":"2027-01-04T15:58:45Z"}}','fc494fb47925931e0b611dd86a79f742cb62f0894cf32078123f38896f07583d');
INSERT INTO "audit" VALUES(24,1799078205470,'grant','ada','acme/pay-api','{"id":"d3148f20-f079-4dff-9092-421ba180613b","time":"2027-01-04T15:56:45.47Z","event":"grant","user":"ada","machine":"m-e57uxhx7xj","upstream":"127.0.0.1:35125","repo":"acme/pay-api","repo_id":"743883649163","op":"push","role":"write-payments","updates":[{"ref":"refs/heads/main","old":"a9d6cf746ccf743d00a4ae2d561ac8f0c31d3e7b","new":"ac78b228fd3afc853eee658b0731fdcabcc17c26","rules":["hold-main"]}],"grant":{"id":"1cd56aa4-0572-49b4-abc0-09a5135ead1f","audience":"https://127.0.0.1:30614","expires":"2027-01-04T15:58:45Z"}}','4507171282ff8985da40e939d347e4af954fd141041789f8daf715584d04a9f5');
INSERT INTO "audit" VALUES(25,1799078205485,'hold','ada','acme/pay-api','{"id":"327205b0-def6-49e9-922b-54b6008c8a7b","time":"2027-01-04T15:56:45.485Z","event":"hold","user":"ada","machine":"m-e57uxhx7xj","upstream":"127.0.0.1:35125","repo":"acme/pay-api","repo_id":"743883649163","op":"push","role":"write-payments","updates":[{"ref":"refs/heads/main","old":"a9d6cf746ccf743d00a4ae2d561ac8f0c31d3e7b","new":"ac78b228fd3afc853eee658b0731fdcabcc17c26","change":"update","effect":"hold","rules":["hold-main"]}],"grant":{"id":"1cd56aa4-0572-49b4-abc0-09a5135ead1f","audience":"https://127.0.0.1:30614","expires":"2027-01-04T15:58:45Z"},"request":"r-4bq5o6zds4"}','4f7fd8555e723a4d05186f24cffec173a59f94925ba0d40fa2cb125a886ca88b');
INSERT INTO "audit" VALUES(26,1799078205503,'approval','ada','acme/pay-api','{"id":"035edf5b-c3d1-4ab9-ab80-e26a5fb2395f","time":"2027-01-04T15:56:45.503Z","event":"approval","user":"ada","machine":"m-e57uxhx7xj","upstream":"127.0.0.1:35125","repo":"acme/pay-api","repo_id":"743883649163","op":"push","updates":[{"ref":"refs/heads/main","old":"a9d6cf746ccf743d00a4ae2d561ac8f0c31d3e7b","new":"ac78b228fd3afc853eee658b0731fdcabcc17c26","change":"update","effect":"hold","rules":["hold-main"]}],"request":"r-4bq5o6zds4","by":"grace"}','d9375eab3ea6cdeb978c06dd912cf72551e959f82ee43fe7e8511f5bcd1b929d');
INSERT INTO "audit" VALUES(27,1799078205587,'decision','ada','acme/pay-api','{"id":"aef5d797-e041-44c1-9d54-dfc4dacc1ad3","time":"2027-01-04T15:56:45.587Z","event":"decision","user":"ada","machine":"m-e57uxhx7xj","upstream":"127.0.0.1:35125","repo":"acme/pay-api","repo_id":"743883649163","op":"push","role":"write-payments","updates":[{"ref":"refs/heads/main","old":"a9d6cf746ccf743d00a4ae2d561ac8f0c31d3e7b","new":"ac78b228fd3afc853eee658b0731fdcabcc17c26","change":"update","effect":"allow","rules":["hold-main"]}],"grant":{"id":"1cd56aa4-0572-49b4-abc0-09a5135ead1f","audience":"https://127.0.0.1:30614","expires":"2027-01-04T15:58:45Z"},"request":"r-4bq5o6zds4"}','513e62c01f805aab672cf2aeec142d6581e11d7f523822e3de4f491d2058b4ba');
INSERT INTO "audit" VALUES(28,1799078205607,'outcome','ada','acme/pay-api','{"id":"ed27f2e0-8559-4935-b9d6-4ae347f3351f","time":"2027-01-04T15:56:45.607Z","event":"outcome","user":"ada","machine":"m-e57uxhx7xj","upstream":"127.0.0.1:35125","repo":"acme/pay-api","repo_id":"743883649163","op":"push","updates":[{"ref":"refs/heads/main","old":"a9d6cf746ccf743d00a4ae2d561ac8f0c31d3e7b","new":"ac78b228fd3afc853eee658b0731fdcabcc17c26","result":"landed"}],"grant":{"id":"1cd56aa4-0572-49b4-abc0-09a5135ead1f","audience":"https://127.0.0.1:30614","expires":"2027-01-04T15:58:45Z"}}','d35524aa661f5a4629dae51f92f3f03af4bde9888a990c5ca124e66ee347dbb4');
INSERT INTO "audit" VALUES(29,1799078205626,'grant','ada','acme/pay-api','{"id":"105eb904-3249-4400-9b6f-f9fb2e82d5d5","time":"2027-01-04T15:56:45.626Z","event":"grant","user":"ada","machine":"m-e57uxhx7xj","upstream":"127.0.0.1:35125","repo":"acme/pay-api","repo_id":"743883649163","op":"push","role":"write-payments","grant":{"id":"f671e5dd-c989-41e5-a04f-b990ef047bce","audience":"https://127.0.0.1:30614","expires":"2027-01-04T15:58:45Z"}}','80a5bd2fcb713f21a0e61a7397accd0cf3a0dabd9563e977f335ab480b5feaa1');
INSERT INTO "audit" VALUES(30,1799078205636,'grant','ada','acme/pay-api','{"id":"0ca43994-3007-4bca-8e56-0dfdd40c29d1","time":"2027-01-04T15:56:45.636Z","event":"grant","user":"ada","machine":"m-e57uxhx7xj","upstream":"127.0.0.1:35125","repo":"acme/pay-api","repo_id":"743883649163","op":"push","role":"write-payments","updates":[{"ref":"refs/heads/main","old":"ac78b228fd3afc853eee658b0731fdcabcc17c26","new":"af35c9ced0119f01badc63ea403aec25c177a11e","rules":["hold-main"]}],"grant":{"id":"38c70d8f-09d4-4569-b7c1-d0645d722737","audience":"https://127.0.0.1:30614","expires":"2027-01-04T15:58:45Z"}}','5a78df2b8ab899309a321c5d9695b8d4b1246440e3c76791d9e5e87c7cc88b0a');
INSERT INTO "audit" VALUES(31,1799078205650,'hold','ada','acme/pay-api','{"id":"c4f36496-20b1-4ddd-9288-7a05d51abcd4","time":"2027-01-04T15:56:45.65Z","event":"hold","user":"ada","machine":"m-e57uxhx7xj","upstream":"127.0.0.1:35125","repo":"acme/pay-api","repo_id":"743883649163","op":"push","role":"write-payments","updates":[{"ref":"refs/heads/main","old":"ac78b228fd3afc853eee658b0731fdcabcc17c26","new":"af35c9ced0119f01badc63ea403aec25c177a11e","change":"update","effect":"hold","rules":["hold-main"]}],"grant":{"id":"38c70d8f-09d4-4569-b7c1-d0645d722737","audience":"https://127.0.0.1:30614","expires":"2027-01-04T15:58:45Z"},"request":"r-jo34aawpgm"}','530ba33dfc86d556448e4b759d3e7a19f7b55fe50f123d53361956b5528bbacd');
INSERT INTO "audit" VALUES(32,1799078205753,'outcome','ada','acme/pay-api','{"id":"3e8710e3-fd1f-4d2e-882c-e8c7066415af","time":"2027-01-04T15:56:45.753Z","event":"outcome","user":"ada","machine":"m-e57uxhx7xj","upstream":"127.0.0.1:35125","repo":"acme/pay-api","repo_id":"743883649163","op":"push","updates":[{"ref":"refs/heads/main","old":"ac78b228fd3afc853eee658b0731fdcabcc17c26","new":"af35c9ced0119f01badc63ea403aec25c177a11e","reason":"the gateway is stopping, and request r-jo34aawpgm stays open; run the same command again in a moment","result":"refused"}],"grant":{"id":"38c70d8f-09d4-4569-b7c1-d0645d722737","audience":"https://127.0.0.1:30614","expires":"2027-01-04T15:58:45Z"}}','64faf7f701ab2cfdd54973161bcd53bb782e98dcfb68a8804f5bef7e5028d605');
CREATE TABLE checkpoints (
    seq     BIGINT PRIMARY KEY,
    written BIGINT NOT NULL,
    token   TEXT NOT NULL
);
INSERT INTO "checkpoints" VALUES(8,1799078205108,'eyJhbGciOiJFZERTQSIsImtpZCI6ImY4MmUzNmU0LTYxZTEtNGQ4OS1iZTVlLWExM2EzZGMyZGZkMyIsInR5cCI6ImdpdGdyYW50LWNoZWNrcG9pbnQrand0In0.eyJzZXEiOjgsImhhc2giOiJmZTUyZTFlOWY4Zjg4ODM4MTM5OWNjZDVhOGFhNDExN2M1MDVhOWUyMTRhZjY1ZDE0MDllMmIzYWUwYWY4MWFiIiwiaWF0IjoxNzk5MDc4MjA1fQ.54l_rpaZtCqamn4hCn4oNBw7XsEMxJ0Mt-KeJDHOiulCvCBTKaFsuRNOZYpBgqY8app-cktbXzjMzzaiqp9rAA');
INSERT INTO "checkpoints" VALUES(31,1799078205669,'eyJhbGciOiJFZERTQSIsImtpZCI6ImY4MmUzNmU0LTYxZTEtNGQ4OS1iZTVlLWExM2EzZGMyZGZkMyIsInR5cCI6ImdpdGdyYW50LWNoZWNrcG9pbnQrand0In0.eyJzZXEiOjMxLCJoYXNoIjoiNTMwYmEzM2RmYzg2ZDU1NjQ0OGU0Yjc1OWQzZTdhMTlmN2I1NWZlNTBmMTIzZDUzMzYxOTU2YjU1MjhiYmFjZCIsImlhdCI6MTc5OTA3ODIwNX0.PmwNb9B6LsAzDcgKPojYx6g4biBRVwrL96MHR9Y39KDLRVpPkcSu_y621nxgsch-teKx9rC8nrxQBYfvUIw-Bw');
CREATE TABLE goose_db_version (
		id INTEGER PRIMARY KEY AUTOINCREMENT,
		version_id INTEGER NOT NULL,
		is_applied INTEGER NOT NULL,
		tstamp TIMESTAMP DEFAULT (datetime('now'))
	);
INSERT INTO "goose_db_version" VALUES(1,0,1,'2027-01-04 15:56:44');
INSERT INTO "goose_db_version" VALUES(2,1,1,'2027-01-04 15:56:44');
CREATE TABLE machines (
    id         TEXT PRIMARY KEY,
    thumbprint TEXT NOT NULL UNIQUE,
    name       TEXT NOT NULL,
    person     TEXT NOT NULL,
    workload   TEXT NOT NULL,
    enrolled   BIGINT NOT NULL,
    last_seen  BIGINT NOT NULL,
    expires    BIGINT NOT NULL,
    revoked    BIGINT NOT NULL
);
INSERT INTO "machines" VALUES('m-e57uxhx7xj','KWJChSvwkyJ94ZQD7PoEkxPj02TVDdiRTMgphBkPsBs','agent','ada','',1799078204132,1799078204134,0,0);
INSERT INTO "machines" VALUES('m-kfkua2k7u5','IrStDjS7MYNnqecSuw3h_VzAz5aPn3hmrONw_w22Vu0','vm','left@example.com','',1799078205167,1799078205169,0,1799078205388);
CREATE TABLE notices (
    target   TEXT NOT NULL,
    seq      BIGINT NOT NULL,
    body     TEXT NOT NULL,
    attempts BIGINT NOT NULL,
    due      BIGINT NOT NULL,
    PRIMARY KEY (target, seq)
);
CREATE TABLE people (
    name       TEXT PRIMARY KEY,
    subject    TEXT NOT NULL,
    membership TEXT NOT NULL,
    refresh    TEXT NOT NULL,
    confirmed  BIGINT NOT NULL,
    due        BIGINT NOT NULL,
    lapsed     BIGINT NOT NULL
);
INSERT INTO "people" VALUES('dev@example.com','http://127.0.0.1:40079/oidc id of dev@example.com','["payments"]','eyJhbGciOiJSUzI1NiIsImtpZCI6ImRIWFRTQ3lvdXE2RGlXYVF3bFh0TlA1NC1DNzVtdzNJY29Za0VSZmwzZlEiLCJ0eXAiOiJKV1QifQ.eyJpc3MiOiJodHRwOi8vMTI3LjAuMC4xOjQwMDc5L29pZGMiLCJzdWIiOiJpZCBvZiBkZXZAZXhhbXBsZS5jb20iLCJhdWQiOlsidHZVMUc3U2pOR0dMbnVEZFRIZVdYczk4VkRvRkhTdmsiXSwiZXhwIjoxNzk5MDgxODA1LCJuYmYiOjE3OTkwNzgyMDUsImlhdCI6MTc5OTA3ODIwNSwianRpIjoiWjI0bHllTngtbzl5UUpId0tmOVBzNEkzemdDYVdQQ0QifQ.s-WWRQ5ufU7Mj8-aq3s2nSSmtg5SNHRGoNAOJMebJDbva656sMhZbGqelwOGxXsoU4RA9HHYfu4vbs1CmiA2Voek-fRXnZZuFZADGgeawmhIyN0elblDCGFatlXmvQN3p9a38D7AxwZoqIqDAB-sRSfJp6gYk1UJHxI3CHuR8fgk2Utt0WEpmi76l2fxx5t4uDnKJN2XNhn7HaN69Zc4IZdJhLs2A0rQ2AH3M8Fa_9nkZ__8QXDSZcxDn47j3u6AUdqRggWoGDfCkwH9EsEx9K7_KO5S3InS_0QE6sT6MiGs7QVSAiFt2jVrNbE27tkYwa4T5I1oHmcztLCiXDHD4g',1799078205394,1799079105394,0);
CREATE TABLE people_version (
    id      BIGINT PRIMARY KEY,
    version BIGINT NOT NULL
);
INSERT INTO "people_version" VALUES(1,3);
CREATE TABLE request_details (
    id   TEXT PRIMARY KEY REFERENCES requests (id),
    body TEXT NOT NULL
);
INSERT INTO "request_details" VALUES('r-wga72jzpfe','[{"ref":"refs/heads/main","old":"a9d6cf746ccf743d00a4ae2d561ac8f0c31d3e7b","new":"9899481a73045a66286865f651fe5cf5723c3e95","change":"update","added":{"items":[{"id":"9899481a73045a66286865f651fe5cf5723c3e95","author":"Demo agent \u003cagent@example.com\u003e","message":"Change left.txt","new":true}],"total":1},"dropped":{"total":0},"files":{"items":["left.txt"],"total":1},"diff":"diff --git a/left.txt b/left.txt\nnew file mode 100644\nindex 0000000..0aad2b3\n--- /dev/null\n+++ b/left.txt\n@@ -0,0 +1 @@\n+left behind\n"}]');
INSERT INTO "request_details" VALUES('r-4bq5o6zds4','[{"ref":"refs/heads/main","old":"a9d6cf746ccf743d00a4ae2d561ac8f0c31d3e7b","new":"ac78b228fd3afc853eee658b0731fdcabcc17c26","change":"update","added":{"items":[{"id":"ac78b228fd3afc853eee658b0731fdcabcc17c26","author":"Demo agent \u003cagent@example.com\u003e","message":"Change ended.txt","new":true}],"total":1},"dropped":{"total":0},"files":{"items":["ended.txt"],"total":1},"diff":"diff --git a/ended.txt b/ended.txt\nnew file mode 100644\nindex 0000000..0e08268\n--- /dev/null\n+++ b/ended.txt\n@@ -0,0 +1 @@\n+landed\n"}]');
INSERT INTO "request_details" VALUES('r-jo34aawpgm','[{"ref":"refs/heads/main","old":"ac78b228fd3afc853eee658b0731fdcabcc17c26","new":"af35c9ced0119f01badc63ea403aec25c177a11e","change":"update","added":{"items":[{"id":"af35c9ced0119f01badc63ea403aec25c177a11e","author":"Demo agent \u003cagent@example.com\u003e","message":"Change open.txt","new":true}],"total":1},"dropped":{"total":0},"files":{"items":["open.txt"],"total":1},"diff":"diff --git a/open.txt b/open.txt\nnew file mode 100644\nindex 0000000..07186eb\n--- /dev/null\n+++ b/open.txt\n@@ -0,0 +1 @@\n+waiting\n"}]');
CREATE TABLE requests (
    id       TEXT PRIMARY KEY,
    live_key TEXT UNIQUE,
    machine  TEXT NOT NULL,
    state    TEXT NOT NULL,
    created  BIGINT NOT NULL,
    expires  BIGINT NOT NULL,
    body     TEXT NOT NULL
);
INSERT INTO "requests" VALUES('r-wga72jzpfe',NULL,'m-kfkua2k7u5','denied',1799078205277,1799078505277,'{"id":"r-wga72jzpfe","state":"denied","op":"push","user":"left@example.com","machine":"m-kfkua2k7u5","machine_name":"vm","upstream":"127.0.0.1:35125","repo":"acme/pay-api","repo_id":"743883649163","updates":[{"ref":"refs/heads/main","old":"a9d6cf746ccf743d00a4ae2d561ac8f0c31d3e7b","new":"9899481a73045a66286865f651fe5cf5723c3e95","change":"update","effect":"hold","rules":["hold-main"]}],"needs":[{"rule":"hold-main","approvers":["release-approvers"],"count":1}],"message":"A release approver allows each push to main.","votes":[{"user":"grace","approve":false,"comment":"Not now","time":"2027-01-04T15:56:45.312468442Z"}],"created":"2027-01-04T15:56:45.277556998Z","expires":"2027-01-04T16:01:45.277556998Z","valid_for":3600000000000}');
INSERT INTO "requests" VALUES('r-4bq5o6zds4',NULL,'m-e57uxhx7xj','used',1799078205484,1799081805503,'{"id":"r-4bq5o6zds4","state":"used","op":"push","user":"ada","machine":"m-e57uxhx7xj","machine_name":"agent","upstream":"127.0.0.1:35125","repo":"acme/pay-api","repo_id":"743883649163","updates":[{"ref":"refs/heads/main","old":"a9d6cf746ccf743d00a4ae2d561ac8f0c31d3e7b","new":"ac78b228fd3afc853eee658b0731fdcabcc17c26","change":"update","effect":"hold","rules":["hold-main"]}],"needs":[{"rule":"hold-main","approvers":["release-approvers"],"count":1}],"message":"A release approver allows each push to main.","votes":[{"user":"grace","approve":true,"time":"2027-01-04T15:56:45.503492908Z"}],"created":"2027-01-04T15:56:45.484883774Z","expires":"2027-01-04T16:56:45.503492908Z","valid_for":3600000000000}');
INSERT INTO "requests" VALUES('r-jo34aawpgm','ada 127.0.0.1:35125 743883649163 push  lP382VAQFAowCE1WVG6l35YLRz9JOrlm1SAFE7gJWc0 e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855','m-e57uxhx7xj','open',1799078205650,1799078505650,'{"id":"r-jo34aawpgm","state":"open","op":"push","user":"ada","machine":"m-e57uxhx7xj","machine_name":"agent","upstream":"127.0.0.1:35125","repo":"acme/pay-api","repo_id":"743883649163","updates":[{"ref":"refs/heads/main","old":"ac78b228fd3afc853eee658b0731fdcabcc17c26","new":"af35c9ced0119f01badc63ea403aec25c177a11e","change":"update","effect":"hold","rules":["hold-main"]}],"needs":[{"rule":"hold-main","approvers":["release-approvers"],"count":1}],"message":"A release approver allows each push to main.","created":"2027-01-04T15:56:45.650719552Z","expires":"2027-01-04T16:01:45.650719552Z","valid_for":3600000000000}');
CREATE TABLE signing_keys (
    id     TEXT PRIMARY KEY,
    seed   TEXT NOT NULL,
    public TEXT NOT NULL,
    active BIGINT NOT NULL
);
INSERT INTO "signing_keys" VALUES('f82e36e4-61e1-4d89-be5e-a13a3dc2dfd3','d0b6a4eadff792f95f1f2276edb4e5d40904d97d521f1760f242090053c94d93','9b61ad8e63e10b965c7fc42207fff81c27b085e261c24907633ca40309d1ddf5',1799078204104);
CREATE TABLE tokens (
    id      TEXT PRIMARY KEY,
    hash    TEXT NOT NULL UNIQUE,
    name    TEXT NOT NULL,
    kind    TEXT NOT NULL,
    person  TEXT NOT NULL,
    created BIGINT NOT NULL,
    expires BIGINT NOT NULL,
    revoked BIGINT NOT NULL
);
INSERT INTO "tokens" VALUES('t-waghd5ewik','be7d55806b25c401f810b1322804f2e3c245a3121488bbd7fa348621f8a169bb','first-admin','first-admin','',1799078204108,1801670204108,0);
INSERT INTO "tokens" VALUES('t-ahyx2vmmkh','9bdb1a76d1ccd66d3d5eb0396b642db516f26dd7cac39accd3d556b6c6251ed0','grace','person','grace',1799078204117,1801670204117,0);
INSERT INTO "tokens" VALUES('t-h5atm5pd7s','619322a9115c32f37fe93a074b2295efeb69b863764f5960dcdaff3b21f52768','browser','console','left@example.com',1799078204156,1799121404156,1799078205388);
INSERT INTO "tokens" VALUES('t-f3s6txkmpg','bc192bc6ec89f4a309e01fa0410086b571996c1d9fcc6bd04f65f38d872b9c52','browser','console','dev@example.com',1799078205394,1799121405394,0);
INSERT INTO "tokens" VALUES('t-a4wqcrtugq','f5e21513ec842eafbb8eee8818d4fc69407796fc46924c13ba4bb2db54d0a135','shipper','automation','',1799078205400,1801670205400,0);
INSERT INTO "tokens" VALUES('t-3reimnyo6l','6319013b364ea4c1349836cec6af71e6f09a6faba09c76b582205765bd72f118','gitgrantctl on vm','login','grace',1799078205412,1801670205412,0);
CREATE TABLE used (
    id      TEXT PRIMARY KEY,
    expires BIGINT NOT NULL
);
CREATE TABLE vouchers (
    hash    TEXT PRIMARY KEY,
    purpose TEXT NOT NULL,
    person  TEXT NOT NULL,
    expires BIGINT NOT NULL
);
CREATE INDEX requests_by_state ON requests (state, expires);
CREATE INDEX requests_by_age ON requests (created);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('goose_db_version',2);
COMMIT;
