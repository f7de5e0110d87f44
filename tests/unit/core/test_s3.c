/* S3's settings and signatures. tests/blobs runs the client against a server. */
#include "tests/unit/core/fixture.h"

#include "core/store/s3/signature.h"
#include "core/store/s3/text.h"

#include <stdlib.h>
#include <string.h>

/* The credentials, time and results of the examples in S3's API reference. */
#define KEY_ID "AKIAIOSFODNN7EXAMPLE"
#define SECRET "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"
#define MAY_24_2013 1369353600
#define AUTHORIZATION(names, signature)                                                            \
    "Authorization: AWS4-HMAC-SHA256 Credential=" KEY_ID "/20130524/us-east-1/s3/aws4_request,"    \
    "SignedHeaders=" names ",Signature=" signature

static td_s3_settings settings;

static int set_up(void **state)
{
    (void)state;
    return clearenv() || setenv("AWS_ACCESS_KEY_ID", KEY_ID, 1) ||
           setenv("AWS_SECRET_ACCESS_KEY", SECRET, 1);
}

static int tear_down(void **state)
{
    (void)state;
    td_s3_settings_free(&settings);
    settings = (td_s3_settings){0};
    return 0;
}

static void expect_signature(td_s3_message message, const char *expected)
{
    td_s3_settings example = {.host = "examplebucket.s3.amazonaws.com",
                              .region = "us-east-1",
                              .key_id = KEY_ID,
                              .secret = SECRET};
    struct curl_slist *headers = td_s3_sign(&example, &message, MAY_24_2013), *last = headers;
    while (last->next)
        last = last->next;
    assert_string_equal(last->data, expected);
    curl_slist_free_all(headers);
}

static void test_signatures_match_the_published_examples(void **state)
{
    (void)state;
    expect_signature(
        (td_s3_message){"GET", "/test.txt", "", "bytes=0-9"},
        AUTHORIZATION("host;range;x-amz-content-sha256;x-amz-date",
                      "f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41"));
    expect_signature(
        (td_s3_message){"GET", "/", "lifecycle="},
        AUTHORIZATION("host;x-amz-content-sha256;x-amz-date",
                      "fea454ca298b7da1c68078a5d1bdbfbbe0d65c699e0f91ac7a200a0136783543"));
    expect_signature(
        (td_s3_message){"GET", "/", "max-keys=2&prefix=J"},
        AUTHORIZATION("host;x-amz-content-sha256;x-amz-date",
                      "34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7"));
}

static void test_only_unreserved_characters_go_unescaped(void **state)
{
    (void)state;
    char *path = td_s3_escape_path("aZ9-._~/ +%*é"), *value = td_s3_escape_value("a/b=&");
    assert_string_equal(path, "aZ9-._~/%20%2B%25%2A%C3%A9");
    assert_string_equal(value, "a%2Fb%3D%26");
    free(path);
    free(value);
}

static td_status read_again(const char *url, td_error *error)
{
    td_s3_settings_free(&settings);
    return td_s3_settings_read(url, &settings, error);
}

static void expect_place(const char *url, const char *bucket_url, const char *prefix)
{
    td_error error;
    assert_int_equal(read_again(url, &error), TD_OK);
    char *found = td_s3_format("%s://%s%s", settings.scheme, settings.host, settings.bucket_path);
    assert_string_equal(found, bucket_url);
    assert_string_equal(settings.prefix, prefix);
    free(found);
}

static void expect_refusal(const char *url, const char *reason)
{
    td_error error;
    assert_int_equal(read_again(url, &error), TD_INVALID_PARAMETER);
    assert_non_null(strstr(error.detail, reason));
    assert_null(strstr(error.detail, "hunter2"));
}

static void test_aws_is_addressed_by_host_where_it_can_be(void **state)
{
    (void)state;
    expect_place("s3://b-1", "https://b-1.s3.us-east-1.amazonaws.com", "");
    expect_place("s3://b.c/p", "https://s3.us-east-1.amazonaws.com/b.c", "p/");
    expect_place("s3://Old_B//", "https://s3.us-east-1.amazonaws.com/Old_B", "");
    setenv("AWS_DEFAULT_REGION", "cn-north-1", 1);
    setenv("AWS_REGION", "", 1);
    expect_place("s3://b/a b/%2F//", "https://b.s3.cn-north-1.amazonaws.com.cn", "a b/%2F/");
    setenv("AWS_REGION", "eu-west-2", 1);
    expect_place("s3://b/.../.a", "https://b.s3.eu-west-2.amazonaws.com", ".../.a/");
}

static void test_another_endpoint_is_addressed_by_path(void **state)
{
    (void)state;
    setenv("AWS_ENDPOINT_URL", "http://store:8333/", 1);
    expect_place("s3://b/p", "http://store:8333/b", "p/");
    setenv("AWS_ENDPOINT_URL_S3", "HTTPS://store:443/v1/a%20b/", 1);
    expect_place("s3://b", "https://store/v1/a%20b/b", "");
    setenv("AWS_ENDPOINT_URL_S3", "http://[::1]:9000", 1);
    expect_place("s3://b", "http://[::1]:9000/b", "");
}

static void test_bad_urls_are_refused(void **state)
{
    (void)state;
    char long_url[1024] = "s3://b/";
    memset(long_url + strlen(long_url), 'p', 993);
    expect_refusal(long_url, "at most 992 bytes");
    expect_refusal("https://b/p", "s3://BUCKET");
    const char *buckets[] = {"s3://", "s3:///p", "s3://../p", "s3://me:hunter2@b", "s3://b?x"};
    for (size_t i = 0; i < TD_COUNT_OF(buckets); i++)
        expect_refusal(buckets[i], "bucket's name");
    const char *prefixes[] = {"s3://b//p", "s3://b/p//q", "s3://b/./p", "s3://b/p/..", "s3://b/\n"};
    for (size_t i = 0; i < TD_COUNT_OF(prefixes); i++)
        expect_refusal(prefixes[i], "prefix cannot");
}

static void test_a_bad_variable_is_named_but_not_quoted(void **state)
{
    const char *cases[][2] = {
        {"AWS_ACCESS_KEY_ID", ""},
        {"AWS_SECRET_ACCESS_KEY", ""},
        {"AWS_SECRET_ACCESS_KEY", "hunter2\n"},
        {"AWS_SESSION_TOKEN", "hunter2\r\nHost: other"},
        {"AWS_REGION", "hunter2/"},
        {"AWS_DEFAULT_REGION", "us east"},
        {"AWS_CA_BUNDLE", "/nonexistent/hunter2"},
        {"AWS_ENDPOINT_URL", "store:8333"},
        {"AWS_ENDPOINT_URL", "ftp://store"},
        {"AWS_ENDPOINT_URL", "http://store:hunter2"},
        {"AWS_ENDPOINT_URL_S3", "http://me:hunter2@store"},
        {"AWS_ENDPOINT_URL_S3", "http://hunter2@store"},
        {"AWS_ENDPOINT_URL_S3", "http://store/?key=hunter2"},
    };
    for (size_t i = 0; i < TD_COUNT_OF(cases); i++) {
        assert_int_equal(set_up(state), 0);
        setenv(cases[i][0], cases[i][1], 1);
        expect_refusal("s3://b", cases[i][0]);
    }
}

#define S3_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        S3_TEST(test_signatures_match_the_published_examples),
        S3_TEST(test_only_unreserved_characters_go_unescaped),
        S3_TEST(test_aws_is_addressed_by_host_where_it_can_be),
        S3_TEST(test_another_endpoint_is_addressed_by_path),
        S3_TEST(test_bad_urls_are_refused),
        S3_TEST(test_a_bad_variable_is_named_but_not_quoted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
