package redact

import (
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	_ "github.com/gitgrant/gitgrant/tests/seeded"
)

// In these lines, «» surround what must be masked. All else must stay.
const commands = `psql postgres://app:«hunter2»@db/app
psql 'postgres://app:«p@ss&w$rd»@db:5432/app?sslmode=require' postgres://app:«a/b»@prod?x=@dev
psql "host=db user=app password=«hunter2» dbname=app"
DATABASE_URL=mysql://app:«hunter2»@db/app rake db:migrate
redis-cli -u redis://:«hunter2»@cache
migrate -database 'app:«hunter2»@tcp(db:3306)/app'
java -Ddb.password=«hunter2» -jar a.jar 'jdbc:postgresql://db/app?user=a&password=«hunter2»&ssl=true'
run 'Server=db;Uid=app;Pwd=«hunter2»;Encrypt=true'
mysql -u app -p«hunter2» app
/usr/bin/mysqldump -p'«two words»' app
mysql -p«two\ words» app
sudo docker exec db mysql -p«hunter2»
tool --password «hunter2» --token=«abc» --api-key "«two words»" --client-secret='«a b»' x
PGPASSWORD=«hunter2» psql
export AWS_SECRET_ACCESS_KEY="«a b;c»" DB_PASS=«x» MYSQL_PWD=«y»
env SSHPASS='«a b»' sshpass -e ssh -p 22 host
docker run -e POSTGRES_PASSWORD=«hunter2» -p 5432:5432 postgres
kubectl create secret generic db --from-literal=password=«hunter2»
aws configure set aws_secret_access_key «hunter2»
curl -u ada:«hunter2» https://x; curl -sSu 'ada:«a b»' x; curl --user=ada:«b» x
curl -H 'Authorization: Bearer «abc»' -H "X-Api-Key: «abc»" -d '{"password": "«abc»"}' x
sshpass -p «hunter2» ssh -p 22 host
sshpass -p '«a b»' scp -p a host:
docker login -u ada -p «hunter2» registry
redis-cli -a «hunter2» ping
htpasswd -bc file ada «hunter2»
openssl rsa -passin pass:«hunter2» -passout 'pass:«a b»'
echo «hunter2» | docker login --password-stdin registry
printf %s '«a b»' | gh auth login --with-token
docker login --password-stdin <<< «hunter2»
echo «hunter2» | sudo -S ls
sh -c 'mysql -p«hunter2» app; ls'
bash -c "PGPASSWORD='«a b»' psql && sh -c \"mysql -p«x»\""
ssh host 'mysql -p"«a b»"'
psql -c "ALTER USER app WITH PASSWORD '«hunter2»'"
ls # mysql -p«hunter2»
mkdir -p dir; ssh -p 22 host; git log -p; mysql -p app; cp -pr a b; find mysql -print
docker run --name mongo -p 27017:27017 mongo; docker login --password-stdin registry
tool --password-file f --no-password db --token --force; PWD=/x TOKEN_FILE=f PASSES=3 ls
curl https://host:8443/@scope/a ssh://git@host/a -u ada; kubectl delete secret db
mysql -p$(rm -rf x) -p"«a»$(rm -rf y)«b»" --password=$PASS
mysql -p«a»;rm -rf x
mysql -p«a»&&rm -rf x
psql "postgres://app:«a»$(rm -rf x)@db"
curl -u "ada:«a9Xq2Lm7Zp»$(rm -rf x)" x
sh -c 'TOKEN=«a»;rm -rf x'
sh -c 'TOKEN=«a» rm -rf x'
sh -c 'curl http://a:«b»;rm${IFS}x;@c'
sh -c $'mysql -p«a»\nrm -rf x'
eval tool --password '«a»; rm -rf x'
ssh host tool --password '«a»; rm -rf x'
TOKEN='«a»; rm -rf x'; ssh host echo $TOKEN
tool --token {a,--force}
echo 'rm -rf x' | sh -s -- --password-stdin`

var toMask = regexp.MustCompile(`«[^»]*»`)

func TestCommandMasksPasswordsAndNothingElse(t *testing.T) {
	for marked := range strings.SplitSeq(commands, "\n") {
		line := strings.NewReplacer("«", "", "»", "").Replace(marked)
		want := toMask.ReplaceAllString(marked, "[secret]")
		if got := Command(line); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
		if again := Command(want); again != want {
			t.Errorf("masked twice, %s\nbecomes %s", want, again)
		}
	}
}

func TestCommandNeverHidesWhatFollowsOrIsSubstituted(t *testing.T) {
	starts := []string{"mysql -p", "x --token ", "TOKEN=", "curl -u a:", "x a://b:", "x -H Authorization:", "x pass:"}
	pieces := []string{"a", "'b c'", `"d;"`, `\ `, "@h", token, "$(canary)", "\"`canary`\"", "; canary ", "|canary "}
	rapid.Check(t, func(t *rapid.T) {
		line := rapid.SampledFrom(starts).Draw(t, "start")
		line += strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 6).Draw(t, "pieces"), "")
		if rapid.Bool().Draw(t, "nested") {
			line = "sh -c '" + strings.ReplaceAll(line, "'", `'\''`) + "'"
		}
		if got := Command(line); strings.Count(got, "canary") != strings.Count(line, "canary") {
			t.Fatalf("%s\nbecomes %s", line, got)
		}
	})
}

func TestAnyTextCanBeMasked(t *testing.T) {
	pieces := strings.Split("mysql -p|sh -c |'|\"|\\|`|$'|$(|)|<<E\n|\nE\n|\r\n|"+
		"#| |é|\x00|\xff|TOKEN=|{a,|[secret]", "|")
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(rapid.SampledFrom(pieces)).Draw(t, "pieces"), "") + " " + token
		if got := Command(text) + Text(text); strings.Contains(got, token) || strings.Contains(got, Withheld) {
			t.Fatalf("%q becomes %q", text, got)
		}
	})
}
