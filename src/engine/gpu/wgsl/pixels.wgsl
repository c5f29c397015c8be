{#- The images, four pixels a word, in as many buffers as they need. -#}

{% for shard in range(pixels.shards) %}
@group(0) @binding({{ 4 + shard }}) var<storage, read> shard{{ shard }}: array<u32>;
{% endfor %}

fn pixel_word(with_class: u32, quad: u32) -> u32 {
    let image = with_class & 0xffffff;
    {% for shard in range(1, pixels.shards) | reverse %}
    if image >= {{ shard * pixels.images }} {
        return shard{{ shard }}[(image - {{ shard * pixels.images }}) * {{ pixels.pitch }} + quad];
    }
    {% endfor %}
    return shard0[image * {{ pixels.pitch }} + quad];
}

fn bytes_of(word: u32) -> vec4f { return vec4f((vec4u(word) >> vec4u(0, 8, 16, 24)) & vec4u(255)); }

fn standardised(word: u32) -> vec4f { return fma(bytes_of(word), vec4f(launch.scale), vec4f(launch.shift)); }
