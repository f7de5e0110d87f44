<?php

/**
 * Stores a table in tensord, and a program that finds the rows that have the largest dot product
 * with a query. Then it calls the program.
 *
 *     TENSORD_URL=http://127.0.0.1:8080 TENSORD_TOKEN=... php search.php
 */

declare(strict_types=1);

namespace Search;

const TABLE_NAME = 'items/spring sale';
const ROWS = 1000;
const COLUMNS = 4;

/** An error reply. Match on $errorCode; the detail is for people. */
final class Problem extends \RuntimeException
{
    public function __construct(public readonly string $errorCode, string $detail)
    {
        parent::__construct("$errorCode: $detail");
    }
}

/** @return array<string, mixed> the JSON of the reply */
function call(string $method, string $path, string $body = '', string $type = 'application/json'): array
{
    $server = rtrim(getenv('TENSORD_URL') ?: 'http://127.0.0.1:8080', '/');
    $token = (string) getenv('TENSORD_TOKEN');
    $context = stream_context_create(['http' => [
        'method' => $method,
        'header' => ["Content-Type: $type", ...($token === '' ? [] : ["Authorization: Bearer $token"])],
        'content' => $body,
        'timeout' => 70, // over the server's 60 s, so that its error comes first
        'ignore_errors' => true, // or the body of an error reply is thrown away
        'follow_location' => false, // or the token would go along to another host
    ]]);
    $stream = @fopen($server . $path, 'rb', false, $context);
    if ($stream === false) {
        throw new \RuntimeException("no reply from $server: " . error_get_last()['message']);
    }
    $status = (int) explode(' ', stream_get_meta_data($stream)['wrapper_data'][0])[1];
    $text = (string) stream_get_contents($stream);
    fclose($stream);

    $reply = $status === 204 ? [] : json_decode($text, true);
    if ($status >= 300 && isset($reply['code'], $reply['detail'])) {
        throw new Problem((string) $reply['code'], $reply['detail']);
    }
    if ($status >= 300 || !is_array($reply)) { // a proxy's reply, or one that was cut short
        throw new \RuntimeException("HTTP $status: $text");
    }
    return $reply;
}

/** Stores a program, which any client can then call by sending only a query. */
function storeSearch(string $session): void
{
    $program = [
        'parameters' => ['query' => ['dtype' => 'float32', 'shape' => [COLUMNS]]],
        'steps' => [
            ['op' => 'matmul', 'input' => TABLE_NAME, 'other' => 'query', 'as' => 'scores'],
            ['op' => 'topk', 'input' => 'scores', 'k' => 3, 'as' => ['best', 'ids']],
        ],
        'return' => ['best', 'ids'],
    ];
    call('PUT', "$session/programs/search", json_encode($program, JSON_THROW_ON_ERROR));
}

/**
 * Calls the stored program, and prints the three best rows.
 *
 * @param list<float> $query
 */
function search(string $session, array $query): void
{
    $body = json_encode(['inputs' => ['query' => $query]], JSON_THROW_ON_ERROR);
    $results = call('POST', "$session/programs/search", $body)['results'];
    foreach ($results['ids']['data'] as $i => $id) {
        printf("row %d scores %.4F\n", $id, $results['best']['data'][$i]);
    }
}

function uploadAndSearch(string $session): void
{
    $table = '';
    for ($i = 0; $i < ROWS * COLUMNS; $i++) { // row after row
        $table .= pack('g', $i * $i % 10007 / 10007); // 'g' is a little-endian float32
    }
    $path = "$session/tensors/" . rawurlencode(TABLE_NAME) . '?dtype=float32&shape=' . ROWS . ',' . COLUMNS;
    call('PUT', $path, $table, 'application/octet-stream');
    storeSearch($session);
    search($session, [0.5, -1.0, 0.25, 2.0]);

    try {
        search($session, [0.5, -1.0]);
    } catch (Problem $refusal) {
        if ($refusal->errorCode !== 'invalid_shape') {
            throw $refusal;
        }
        echo "a query of the wrong length is refused: $refusal->errorCode\n";
    }
}

try {
    // The session expires, in case this process dies before it cleans up.
    $session = '/v1/sessions/' . rawurlencode(call('POST', '/v1/sessions', '{"ttl_seconds": 600}')['name']);
    try {
        uploadAndSearch($session);
    } finally {
        call('DELETE', $session);
    }
} catch (\RuntimeException $failure) {
    fwrite(STDERR, $failure->getMessage() . "\n");
    exit(1);
}
