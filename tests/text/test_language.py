def test_a_list_of_results_is_chinese_by_its_marks():
    assert is_chinese("血钾：K 3.2mmol/L，Na 131mmol/L，Cl 96mmol/L。")
    assert not is_chinese("K 3.2 mmol/L，Na 131 mmol/L，Cl 96 mmol/L。")
